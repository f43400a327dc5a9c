/* Windows over the program's memory borrow their locks from a few that each rank has, and beyond those make their own.
 * Each window has its own lock either way, also once others have been freed. */
#include "check.h"

enum { MANY = 80 };
static MPI_Win windows[MANY];
static int counters[MANY];

/* Each rank holds the locks of two windows at a time, and adds to rank 0's counter in two steps. */
static void count_in_all(void) {
    for (int i = 0; i < MANY; i++) counters[i] = 0;
    MPI_Barrier(WORLD);
    for (int i = 0; i + 1 < MANY; i++) {
        int value;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i]), MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i + 1]);
        MPI_Get(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[i]), MPI_Win_flush(0, windows[i]);
        value++;
        MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[i]);
        MPI_Win_unlock(0, windows[i + 1]), MPI_Win_unlock(0, windows[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; rank == 0 && i + 1 < MANY; i++) EQUAL(counters[i], size);
}

static void make(int i) { MPI_Win_create(&counters[i], sizeof *counters, 1, MPI_INFO_NULL, WORLD, &windows[i]); }

int main(void) {
    MPI_Win own;
    start();
    /* The ranks then lend different blocks, and the first runs out sooner. */
    if (rank == 0) MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, MPI_COMM_SELF, &own);
    for (int i = 0; i < MANY; i++) make(i);
    count_in_all();
    for (int i = 0; i < MANY; i += 3) MPI_Win_free(&windows[i]);
    for (int i = MANY - 1; i >= 0; i--)
        if (i % 3 == 0) make(i);
    count_in_all();
    for (int i = 0; i < MANY; i++) MPI_Win_free(&windows[i]);
    if (rank == 0) MPI_Win_free(&own);
    return finish();
}
