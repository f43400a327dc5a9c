/* Sessions open and close apart from each other and from MPI_Init, and open again after all have closed. */
#include "check.h"

static MPI_Comm open_session(MPI_Session *session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session), MPI_SUCCESS);
    EQUAL(MPI_Group_from_session_pset(*session, set, &group), MPI_SUCCESS);
    EQUAL(MPI_Comm_create_from_group(group, "lifetime", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_SUCCESS);
    MPI_Group_free(&group);
    return comm;
}

static void count_members(MPI_Comm comm) {
    int one = 1, all = 0;
    EQUAL(MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    EQUAL(all, ASK(MPI_Comm_size, comm));
}

static void close_session(MPI_Session *session, MPI_Comm comm) {
    count_members(comm);
    EQUAL(MPI_Comm_disconnect(&comm), MPI_SUCCESS);
    EQUAL(MPI_Session_finalize(session), MPI_SUCCESS);
    CHECK(*session == MPI_SESSION_NULL);
}

int main(void) {
    MPI_Session first, second;
    for (int round = 0; round < 3; round++) {
        MPI_Comm all = open_session(&first, "mpi://WORLD"), alone = open_session(&second, "mpi://SELF");
        rank = ASK(MPI_Comm_rank, all);
        close_session(&first, all);
        close_session(&second, alone);
    }
    int initialized;
    MPI_Initialized(&initialized);
    CHECK(!initialized);
#ifdef INIT
    MPI_Comm all = open_session(&first, "mpi://WORLD");
    start_at(MPI_THREAD_MULTIPLE);
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    close_session(&first, all);
    close_session(&first, open_session(&first, "mpi://WORLD"));
#endif
    if (rank == 0) puts("passed");
    return 0;
}
