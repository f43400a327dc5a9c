/* Nobody dies. With an argument, rank 0 alone has a session after MPI_Finalize. Without, all have only a session, and
 * rank 1 then exits with 3. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Session session;
    MPI_Group world;
    (void)argv;
    if (argc > 1) {
        start(), finish();
        if (rank > 0) return 0;
    }
    EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    rank = ASK(MPI_Group_rank, world);
    MPI_Group_free(&world);
    EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
    return rank == 1 ? 3 : 0;
}
