/* A short send that has returned needs no further call of its sender's. */
#include "signalled.h"

int main(void) {
    sigset_t received = start_with_signals();
    static char data[64 * KIB];
    const int lengths[] = {1, KIB, 8 * KIB, 16 * KIB, 32 * KIB, 64 * KIB};
    for (int i = 0; i < LENGTH(lengths); i++) {
        int bytes = lengths[i];
        MPI_Barrier(WORLD);
        if (rank == 0) {
            fill(data, bytes, bytes);
            MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD);
            EQUAL(sigtimedwait(&received, NULL, &(struct timespec){20, 0}), SIGUSR1);
        } else {
            MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(is_filled(data, bytes, bytes));
            wake_rank_0();
        }
    }
    return finish();
}
