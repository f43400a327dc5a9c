/* What the tests of sessions share. */
#include "check.h"

static inline MPI_Comm open_session(MPI_Session *session, const char *set) {
    MPI_Group group;
    MPI_Comm comm;
    EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, session), MPI_SUCCESS);
    EQUAL(MPI_Group_from_session_pset(*session, set, &group), MPI_SUCCESS);
    EQUAL(MPI_Comm_create_from_group(group, "lifetime", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm), MPI_SUCCESS);
    MPI_Group_free(&group);
    return comm;
}

static inline void count_members(MPI_Comm comm) {
    int one = 1, all = 0;
    EQUAL(MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    EQUAL(all, ASK(MPI_Comm_size, comm));
}

static inline void close_session(MPI_Session *session, MPI_Comm comm) {
    count_members(comm);
    EQUAL(MPI_Comm_disconnect(&comm), MPI_SUCCESS);
    EQUAL(MPI_Session_finalize(session), MPI_SUCCESS);
    CHECK(*session == MPI_SESSION_NULL);
}
