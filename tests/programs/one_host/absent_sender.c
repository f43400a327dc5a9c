/* A receive completes while its sender is outside MPI. The sender comes back only when the receiver signals it. */
#include "signalled.h"

static char data[8 * MIB];

int main(void) {
    sigset_t received = start_with_signals();
    for (int bytes = 32; bytes <= LENGTH(data); bytes *= 8) {
        MPI_Request request;
        CONTEXT("%d bytes", bytes);
        if (rank == 0) {
            fill(data, bytes, bytes);
            MPI_Isend(data, bytes, MPI_BYTE, 1, 0, WORLD, &request);
            EQUAL(sigtimedwait(&received, NULL, &(struct timespec){.tv_sec = 30}), SIGUSR1);
            wait_for(&request);
        } else if (rank == 1) {
            MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(is_filled(data, bytes, bytes));
            wake_rank_0();
        }
    }
    return finish();
}
