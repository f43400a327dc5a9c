/* A target's first update of several elements meets those of single ones, and none is lost. */
#include "check.h"

enum { WINDOWS = REPEATS(200), UPDATES = 300, ROW = 512 };

int main(void) {
    static long ones[ROW];
    start();
    unsigned seed = rank;
    for (int i = 0; i < ROW; i++) ones[i] = 1;
    for (int round = 0; round < WINDOWS; round++) {
        MPI_Win win;
        long *base, old, rows = 0;
        MPI_Win_allocate(rank ? 0 : sizeof ones, sizeof *base, MPI_INFO_NULL, WORLD, &base, &win);
        if (rank == 0) memset(base, 0, sizeof ones);
        MPI_Win_fence(0, win);
        for (int i = 0, first = rank == round % size ? rand_r(&seed) % UPDATES : UPDATES; i < UPDATES; i++) {
            if (i >= first)
                rows++, MPI_Accumulate(ones, ROW, MPI_LONG, 0, 0, ROW, MPI_LONG, MPI_SUM, win);
            else if (i == 0)
                MPI_Fetch_and_op(ones, &old, MPI_LONG, 0, ROW - 1, MPI_SUM, win);
            else
                MPI_Accumulate(ones, 1, MPI_LONG, 0, ROW - 1, 1, MPI_LONG, MPI_SUM, win);
        }
        MPI_Win_fence(0, win);
        MPI_Allreduce(MPI_IN_PLACE, &rows, 1, MPI_LONG, MPI_SUM, WORLD);
        for (int i = 0; rank == 0 && i < ROW; i++) EQUAL(base[i], i < ROW - 1 ? rows : size * UPDATES);
        MPI_Win_free(&win);
    }
    return finish();
}
