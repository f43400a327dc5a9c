/* Shared locks that always overlap do not keep an exclusive one out. */
#include "check.h"

int main(void) {
    MPI_Win win;
    int *base, written = 0;
    start();
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    *base = 0;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(100000);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        *base = written = 1;
        MPI_Win_unlock(0, win);
    }
    for (int round = 0; !written; round++) {
        CHECK(round < 500);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Get(&written, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        usleep(20000 + 1700 * rank);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    return finish();
}
