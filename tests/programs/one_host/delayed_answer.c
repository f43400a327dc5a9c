/* A buffer is free again once its message has been received, though the receiver has had no room to say so. */
#include "check.h"
#include <stdatomic.h>

enum { BYTES = 100 * KIB, MANY = 20000 };
static char space[BYTES + MPI_BSEND_OVERHEAD], data[BYTES];
static MPI_Request requests[MANY];

static void await(atomic_int *step, int wanted) {
    while (*step < wanted) usleep(100);
}

int main(void) {
    MPI_Win window;
    MPI_Aint bytes;
    atomic_int *step;
    start();
    MPI_Buffer_attach(space, sizeof space);
    MPI_Win_allocate_shared(sizeof *step, 1, MPI_INFO_NULL, WORLD, &step, &window);
    MPI_Win_shared_query(window, 0, &bytes, &(int){0}, &step);
    if (rank == 0) *step = 0;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Bsend(data, BYTES, MPI_BYTE, 1, 0, WORLD);
        *step = 1;
        await(step, 2);
        MPI_Bsend(data, BYTES, MPI_BYTE, 1, 0, WORLD);
        *step = 3;
        for (int i = 0; i < MANY; i++) MPI_Recv(data, 32, MPI_BYTE, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        await(step, 1);
        for (int i = 0; i < MANY; i++) MPI_Isend(space, 32, MPI_BYTE, 0, 0, WORLD, &requests[i]);
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        *step = 2;
        await(step, 3);
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Win_free(&window);
    return finish();
}
