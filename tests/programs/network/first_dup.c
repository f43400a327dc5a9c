/* The job's first communication is MPI_Comm_dup, with receives from ranks that this one has never sent to.
 * With an argument, each rank then also sends to all. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm copy;
    int from = -1;
    (void)argv;
    start();
    MPI_Request *receives = zeroed(size, sizeof *receives);
    for (int peer = 0; peer < size; peer++) MPI_Irecv(NULL, 0, MPI_INT, peer, 0, WORLD, &receives[peer]);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &from, 1, MPI_INT, previous, 0, copy, MPI_STATUS_IGNORE);
    EQUAL(from, previous);
    for (int peer = 0; peer < size; peer++) {
        if (argc == 1) MPI_Cancel(&receives[peer]);
        if (argc > 1) MPI_Send(NULL, 0, MPI_INT, peer, 0, WORLD);
    }
    MPI_Waitall(size, receives, MPI_STATUSES_IGNORE);
    free(receives);
    MPI_Comm_free(&copy);
    return finish();
}
