/* Uses only a session, and leaks a group. With an argument, rank 1 comes late to the last collective, or fails. */
#include "check.h"

int main(int argc, char **argv) {
    const char *twist = argc > 1 ? argv[1] : "";
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (!strcmp(twist, "late") && rank == 1) sleep(6);
    MPI_Bcast(&size, 1, MPI_INT, 0, comm);
    if (*twist) MPI_Group_free(&group);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    return !strcmp(twist, "fails") && rank == 1 ? 3 : 0;
}
