/* Rank 0 stays out of MPI until the others have locked its window and ended a collective that needs it. */
#include "signalled.h"

enum { COUNT = 300000 };

int main(void) {
    sigset_t signals = start_with_signals();
    int *values = zeroed(COUNT, sizeof(int)), cell = 0, one = 1, signal;
    MPI_Win window;
    MPI_Request request;
    MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
    for (int round = 1; round <= 3; round++) {
        for (int i = 0; i < REPEATS(2000); i++) pass_round(8);
        for (int i = 0; i < COUNT; i++) values[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_MAX, WORLD, &request);
        if (rank == 0) sigwait(&signals, &signal);
        wait_for(&request);
        for (int i = 0; i < COUNT; i++) EQUAL(values[i], i + size - 1);
        if (rank == 1) {
            int before;
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Fetch_and_op(&one, &before, MPI_INT, 0, 0, MPI_SUM, window);
            MPI_Win_unlock(0, window);
            EQUAL(before, round - 1);
            wake_rank_0();
        }
    }
    MPI_Win_free(&window);
    return finish();
}
