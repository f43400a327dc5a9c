/* What one rank puts before a fence, a third rank gets after it, however slow the target is. */
#include "check.h"

enum { COUNT = 10000 };

int main(void) {
    start();
    int *memory = zeroed(2 * COUNT, sizeof(int)), *values = zeroed(COUNT, sizeof(int)), ends[2] = {0};
    int target = (rank + 2) % size;
    MPI_Win win;
    MPI_Win_create(memory, 2 * COUNT * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    for (int round = 1; round <= 10 + REPEATS(200); round++) {
        /* Short data goes with its order, and long data after it. */
        int piece = round % 3 ? COUNT / 50 : COUNT, half = round % 2 * COUNT;
        CONTEXT("round %d", round);
        for (int i = 0; i < COUNT; i++) values[i] = round;
        for (int at = 0; at < COUNT; at += piece) MPI_Put(values, piece, MPI_INT, next, half + at, piece, MPI_INT, win);
        if (round % 16 == rank) usleep(1000);
        EQUAL(MPI_Win_fence(0, win), MPI_SUCCESS);
        CHECK(memory[half] == round && memory[half + COUNT - 1] == round);
        CHECK(ends[0] == round - 1 && ends[1] == round - 1);
        MPI_Get(&ends[0], 1, MPI_INT, target, half + COUNT - 1, 1, MPI_INT, win);
        MPI_Get(&ends[1], 1, MPI_INT, target, half, 1, MPI_INT, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    free(memory);
    free(values);
    return finish();
}
