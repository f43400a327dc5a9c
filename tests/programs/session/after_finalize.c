/* Sessions follow MPI_Finalize: one of a single rank, and then two of all. With -DHELD, rank 0 has one open already. */
#include "session.h"

int main(void) {
    MPI_Session session;
    start();
    pass_round(8);
#ifdef HELD
    MPI_Session held;
    MPI_Comm alone = rank == 0 ? open_session(&held, "mpi://SELF") : MPI_COMM_NULL;
#endif
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    if (rank == size - 1) close_session(&session, open_session(&session, "mpi://SELF"));
    for (int round = 0; round < 2; round++) {
        static char data[MIB];
        MPI_Comm all = open_session(&session, "mpi://WORLD");
        fill(data, MIB, rank + round);
        MPI_Sendrecv_replace(data, MIB, MPI_BYTE, next, 0, previous, 0, all, MPI_STATUS_IGNORE);
        CHECK(is_filled(data, MIB, previous + round));
        close_session(&session, all);
    }
#ifdef HELD
    if (rank == 0) close_session(&held, alone);
#endif
    if (rank == 0) puts("passed");
    return 0;
}
