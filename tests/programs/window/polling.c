/* A rank that polls a flag in any way, and makes no other call, serves the accesses of the rank that sets it. */
#include "flavor.h"

enum { RGET, RGET_TESTED, RFETCH, RFETCH_ALL, FETCH, FETCH_LOCAL, SWAP, GET_LOCAL, SYNC, LOCKS, UNCHECKED, ALL, WAYS };
static MPI_Win win;
static volatile int *flag;

static int look(int way) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Aint at = starts[0];
    int seen = 0, never = -1;
    if (way == LOCKS || way == UNCHECKED) MPI_Win_lock(MPI_LOCK_SHARED, 0, way == LOCKS ? 0 : MPI_MODE_NOCHECK, win);
    if (way == ALL) MPI_Win_lock_all(0, win);

    if (way == RGET || way == RGET_TESTED) MPI_Rget(&seen, 1, MPI_INT, 0, at, 1, MPI_INT, win, &request);
    if (way == RFETCH || way == RFETCH_ALL)
        MPI_Rget_accumulate(NULL, 0, MPI_INT, &seen, 1, MPI_INT, 0, at, 1, MPI_INT, MPI_NO_OP, win, &request);
    if (way == FETCH || way == FETCH_LOCAL || way >= LOCKS)
        MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, at, MPI_NO_OP, win);
    if (way == SWAP) MPI_Compare_and_swap(&never, &never, &seen, MPI_INT, 0, at, win);
    if (way == GET_LOCAL) MPI_Get(&seen, 1, MPI_INT, 0, at, 1, MPI_INT, win);

    if (way == RGET || way == RFETCH) wait_for(&request);
    for (int done = 0; way == RGET_TESTED && !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (way == RFETCH_ALL) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    if (way == FETCH) MPI_Win_flush(0, win);
    if (way == FETCH_LOCAL) MPI_Win_flush_local_all(win);
    if (way == SWAP) MPI_Win_flush_all(win);
    if (way == GET_LOCAL) MPI_Win_flush_local(0, win);
    if (way == SYNC) MPI_Win_sync(win), seen = *flag;
    if (way == LOCKS || way == UNCHECKED) MPI_Win_unlock(0, win);
    if (way == ALL) MPI_Win_unlock_all(win);
    return seen;
}

int main(void) {
    start();
    make_window(sizeof(int), 1, &flag, &win);
    *flag = 0;
    for (int way = 0; way < WAYS; way++) {
        int value = way + 1;
        MPI_Barrier(WORLD);
        if (rank == 0) {
            if (way < LOCKS) MPI_Win_lock_all(0, win);
            MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
            while (look(way) != value) continue;
            if (way < LOCKS) MPI_Win_unlock_all(win);
        } else if (rank == 1) {
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
            MPI_Accumulate(&value, 1, MPI_INT, 0, starts[0], 1, MPI_INT, MPI_REPLACE, win);
            MPI_Win_unlock(0, win);
        }
    }
    EQUAL(rank ? WAYS : *flag, WAYS);
    MPI_Win_free(&win);
    return finish();
}
