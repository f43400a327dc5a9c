/* Long messages that wait for a rank outside MPI leave room for a short one, whose sender then wakes that rank. */
#include "signalled.h"

static char data[200 * KIB];

int main(void) {
    sigset_t sent = start_with_signals();
    MPI_Comm senders;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_split(WORLD, rank == 0, 0, &senders);
    if (rank == 0) {
        EQUAL(sigtimedwait(&sent, NULL, &(struct timespec){.tv_sec = 30}), SIGUSR1);
        for (int from = 1; from < size; from++) {
            MPI_Recv(data, sizeof data, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(is_filled(data, from == 1 ? 4 : sizeof data, from));
        }
    } else {
        fill(data, sizeof data, rank);
        usleep(50000);
        if (rank > 1) MPI_Isend(data, sizeof data, MPI_BYTE, 0, 0, WORLD, &request);
        MPI_Barrier(senders);
        if (rank == 1) MPI_Send(data, 4, MPI_BYTE, 0, 0, WORLD), wake_rank_0();
        wait_for(&request);
    }
    MPI_Comm_free(&senders);
    return finish();
}
