/* A sender with a private ring starts long messages to a rank outside MPI. Their leads leave room for short ones, and
 * only then does it wake that rank. */
#include "signalled.h"

enum { LONG = 8, SHORT = 100 };
static char data[256 * KIB];

int main(void) {
    sigset_t sent = start_with_signals();
    for (int i = 0; i < SHORT; i++) MPI_Sendrecv_replace(data, 1, MPI_BYTE, next, 0, next, 0, WORLD, MPI_STATUS_IGNORE);
    for (int bytes = 65 * KIB; bytes <= LENGTH(data); bytes += 19 * KIB) {
        MPI_Request requests[LONG];
        CONTEXT("%d bytes", bytes);
        fill(data, bytes, rank == 1 ? bytes : 0);
        for (int i = 0; rank == 0 && i < LONG; i++) {
            static char rooms[LONG][sizeof data];
            MPI_Irecv(i ? rooms[i] : data, bytes, MPI_BYTE, 1, 1, WORLD, &requests[i]);
        }
        MPI_Barrier(WORLD);
        if (rank == 0) {
            EQUAL(sigtimedwait(&sent, NULL, &(struct timespec){.tv_sec = 30}), SIGUSR1);
            for (int i = 0; i < SHORT; i++) MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
        } else {
            for (int i = 0; i < LONG; i++) MPI_Isend(data, bytes, MPI_BYTE, 0, 1, WORLD, &requests[i]);
            for (int i = 0; i < SHORT; i++) MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
            wake_rank_0();
        }
        MPI_Waitall(LONG, requests, MPI_STATUSES_IGNORE);
        CHECK(is_filled(data, bytes, bytes));
    }
    return finish();
}
