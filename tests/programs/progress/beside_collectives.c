/* A pending receive completes, and its synchronous send with it, while its rank calls only MPI_Allreduce. */
#include "check.h"

int main(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    int done = 0, anywhere = 0;
    start();
    int value = rank;
    if (rank == 0) MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    /* The pauses make rank 0 the last to arrive, so that it never waits in a collective. */
    usleep(rank ? 20000 : 60000);
    if (rank == 1) MPI_Issend(&value, 1, MPI_INT, 0, 0, WORLD, &request);
    for (int round = 0; !anywhere; round++) {
        CHECK(round < 100);
        if (rank == 0) usleep(20000);
        if (rank == 1) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Allreduce(&done, &anywhere, 1, MPI_INT, MPI_MAX, WORLD);
    }
    wait_for(&request);
    EQUAL(value, 1);
    return finish();
}
