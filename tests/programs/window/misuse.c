/* Accesses out of range or out of an epoch fail, and write nothing. */
#include "flavor.h"

int main(void) {
    MPI_Win win;
    MPI_Datatype backwards;
    int *base, data[9] = {1, 1, 1};
    start();
    return_errors();
    FAILS(make_window(-1, 1, &base, &win), MPI_ERR_SIZE);
    FAILS(make_window(8, 0, &base, &win), MPI_ERR_DISP);
    make_window(8 * sizeof(int), sizeof(int), &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    memset(base, 0, 8 * sizeof(int));
    MPI_Barrier(WORLD);

    FAILS(MPI_Put(data, 1, MPI_INT, next, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(12345, next, 0, win), MPI_ERR_LOCKTYPE);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);

    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Put(data, 9, MPI_INT, next, 0, 9, MPI_INT, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Get(data, 1, MPI_INT, next, 8, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(data, 1, MPI_INT, next, (MPI_Aint)1 << 62, 1, MPI_INT, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Accumulate(data, 2, MPI_INT, next, 7, 2, MPI_INT, MPI_SUM, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Fetch_and_op(data, data + 1, MPI_INT, next, 8, MPI_SUM, win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_INT, next, 8, win), MPI_ERR_RMA_RANGE);
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    FAILS(MPI_Put(data, 2, MPI_INT, next, 0, 1, committed(backwards), win), MPI_ERR_RMA_RANGE);
    FAILS(MPI_Put(data, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    FAILS(MPI_Put(data, 1, MPI_INT, size, 0, 1, MPI_INT, win), MPI_ERR_RANK);
    FAILS(MPI_Accumulate(data, 1, MPI_FLOAT, next, 0, 1, MPI_FLOAT, MPI_BXOR, win), MPI_ERR_OP);
    CHECK(MPI_Put(data, 3, MPI_INT, next, 7, 1, MPI_INT, win) != MPI_SUCCESS);
    MPI_Win_unlock(next, win);

    MPI_Barrier(WORLD);
    for (int i = 0; i < 8; i++) EQUAL(base[i], 0);
    MPI_Type_free(&backwards);
    MPI_Win stale = win;
    MPI_Win_free(&win);
    FAILS(MPI_Win_fence(0, stale), MPI_ERR_WIN);
    return finish();
}
