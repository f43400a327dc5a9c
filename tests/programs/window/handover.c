/* Once a call hands a window's memory back to its owner, no earlier access reads it any more. The owner overwrites it
 * at once, while the readers are slow to take their data. Nothing is flushed. */
#include "flavor.h"

enum { BYTES = 512 * KIB, INTS = BYTES / sizeof(int) };
enum { GET, SHORT_GETS, STRIDED_GET, FETCH, REQUESTED_GET, WAYS };
static MPI_Win win;
static int *base, got[INTS];

static void store(int version) {
    for (int i = INTS; i--;) base[i] = version;
}

/* Starts to read rank 0's memory, and gives the number of ints that will come. */
static int start_reading(int way, MPI_Request *request) {
    MPI_Aint at = starts[0];
    MPI_Datatype strided;
    memset(got, 0xff, sizeof got);
    if (way == GET) MPI_Get(got, INTS, MPI_INT, 0, at, INTS, MPI_INT, win);
    for (int i = 0; way == SHORT_GETS && i < INTS; i += 1024)
        MPI_Get(&got[i], 1024, MPI_INT, 0, at + i * sizeof(int), 1024, MPI_INT, win);
    if (way == FETCH) MPI_Get_accumulate(NULL, 0, MPI_INT, got, INTS, MPI_INT, 0, at, INTS, MPI_INT, MPI_NO_OP, win);
    if (way == REQUESTED_GET) MPI_Rget(got, INTS, MPI_INT, 0, at, INTS, MPI_INT, win, request);
    if (way == STRIDED_GET) {
        MPI_Type_vector(INTS / 16, 8, 16, MPI_INT, &strided);
        MPI_Type_commit(&strided);
        MPI_Get(got, INTS / 2, MPI_INT, 0, at, 1, strided, win);
        MPI_Type_free(&strided);
    }
    usleep(500);
    return way == STRIDED_GET ? INTS / 2 : INTS;
}

static void expect(int count, int version) {
    CHECK(version > 0);
    for (int i = 0; i < count; i++) EQUAL(got[i], version);
}

static void under_locks(void) {
    MPI_Request all_have_read, request = MPI_REQUEST_NULL;
    for (int round = 0; rank > 0 && round < 3 * WAYS * (1 + REPEATS(3)); round++) {
        int way = round % WAYS, lock = round / WAYS % 3;
        CONTEXT("Way %d, under lock %d.", way, lock);
        lock == 2 ? MPI_Win_lock_all(0, win) : MPI_Win_lock(lock ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, win);
        int count = start_reading(way, &request);
        lock == 2 ? MPI_Win_unlock_all(win) : MPI_Win_unlock(0, win);
        expect(count, got[0]);
        wait_for(&request);
    }
    MPI_Ibarrier(WORLD, &all_have_read);
    for (int version = 2, done = 0; rank == 0 && !done; version++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        store(version);
        MPI_Win_unlock(0, win);
        MPI_Test(&all_have_read, &done, MPI_STATUS_IGNORE);
    }
    wait_for(&all_have_read);
}

static void between_fences(int way) {
    CONTEXT("Way %d, between fences.", way);
    if (rank == 0) store(1 + way);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    int count = rank > 0 ? start_reading(way, NULL) : 0;
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (rank == 0) store(0);
    expect(count, 1 + way);
}

static void while_posted(int way, int polls) {
    MPI_Group all, others;
    CONTEXT("Way %d, while posted.", way);
    MPI_Win_get_group(win, &all);
    (rank == 0 ? MPI_Group_excl : MPI_Group_incl)(all, 1, (int[]){0}, &others);
    if (rank == 0) {
        store(1 + way);
        MPI_Win_post(others, 0, win);
        if (!polls) MPI_Win_wait(win);
        while (polls && !ASK(MPI_Win_test, win)) continue;
        store(0);
    } else {
        MPI_Win_start(others, 0, win);
        int count = start_reading(way, NULL);
        MPI_Win_complete(win);
        expect(count, 1 + way);
    }
    MPI_Group_free(&all);
    MPI_Group_free(&others);
}

/* The owner takes the memory back by detaching it, or by freeing the window. */
static void before_the_end(void) {
    CONTEXT("Before the end.");
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    store(7);
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, win);
    int count = start_reading(GET, NULL);
    MPI_Win_unlock(0, win);
#ifdef DYNAMIC
    MPI_Reduce(&rank, &(int){0}, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 0) MPI_Win_detach(win, base), store(0);
#endif
    MPI_Win_free(&win);
    if ((int)FLAVOR != MPI_WIN_FLAVOR_ALLOCATE) store(0);
    expect(count, 7);
}

int main(void) {
    start();
    make_window(BYTES, 1, &base, &win);
    store(1);
    MPI_Barrier(WORLD);
    under_locks();
    /* Only a passive epoch may have requests. */
    for (int way = 0; way < REQUESTED_GET; way++) between_fences(way), while_posted(way, 0), while_posted(way, 1);
    before_the_end();
    return finish();
}
