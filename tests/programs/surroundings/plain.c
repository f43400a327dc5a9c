/* Uses each kind of shared memory that a job on one host has. */
#include "check.h"

int main(void) {
    MPI_Win win;
    void *base;
    start();
    pass_round(MIB);
    MPI_Win_allocate(4 * MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    fill(base, 4 * MIB, rank);
    MPI_Barrier(WORLD);
    CHECK(is_filled(base, 4 * MIB, rank));
    MPI_Win_free(&win);
    return finish();
}
