/* Sessions open and close apart from each other and from MPI_Init, and open again after all have closed. */
#include "session.h"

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
