/* Puts and gets, which may go by RMA, keep their order with accumulates, which go as messages. It needs three ranks. */
#include "check.h"

enum { N = 256 * KIB / sizeof(int), BLOCK = N / 8, ROUNDS = 12, TARGET = 0 };
static int memory[N], values[N], seen[N];
static MPI_Win win;

static void set(int *array, int value) {
    for (int i = 0; i < N; i++) array[i] = value;
}

static void expect_all(const int *array, int value) {
    for (int i = 0; i < N; i++) EQUAL(array[i], value);
}

/* Short accumulates leave their origin at once, and a target that is late serves them while the others go on. */
static void replace_in_pieces(int value) {
    set(values, value);
    for (int at = 0; at < N; at += KIB)
        MPI_Accumulate(values, KIB, MPI_INT, TARGET, at, KIB, MPI_INT, MPI_REPLACE, win);
}

static void after_fences(int first, int last) {
    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    for (int round = first; round <= last; round++) {
        CONTEXT("fences, round %d", round);
        if (rank == 1) replace_in_pieces(-round);
        if (rank == TARGET) usleep(2000);
        MPI_Win_fence(0, win);
        set(values, round);
        if (rank == 2 && round % 2) MPI_Put(values, N, MPI_INT, TARGET, 0, N, MPI_INT, win);
        if (rank == 2 && round % 2 == 0) MPI_Get(seen, N, MPI_INT, TARGET, 0, N, MPI_INT, win);
        MPI_Win_fence(0, win);
        if (rank == TARGET && round % 2) expect_all(memory, round);
        if (rank == 2 && round % 2 == 0) expect_all(seen, -round);
        MPI_Win_fence(0, win);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

/* Each holder of the lock finds all of the last one's put, and nothing of the next one's. */
static void under_locks(void) {
    for (int round = 1; round <= ROUNDS; round++) {
        CONTEXT("locks, round %d", round);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, win);
        MPI_Get(seen, N, MPI_INT, TARGET, 0, N, MPI_INT, win);
        MPI_Win_flush(TARGET, win);
        expect_all(seen, seen[0]);
        set(values, seen[0] + 1);
        MPI_Put(values, N, MPI_INT, TARGET, 0, N, MPI_INT, win);
        MPI_Win_unlock(TARGET, win);
    }
    MPI_Barrier(WORLD);
    if (rank == TARGET) expect_all(memory, -ROUNDS + size * ROUNDS);
    MPI_Barrier(WORLD);
}

/* More single values than a network has slots, and then four long blocks in falling order. */
static void short_and_in_blocks(void) {
    enum { SINGLES = 300 };
    CONTEXT("short and in blocks");
    MPI_Datatype blocks;
    MPI_Type_vector(4, BLOCK, -2 * BLOCK, MPI_INT, &blocks);
    MPI_Type_commit(&blocks);
    for (int i = 0; i < N; i++) values[i] = rank * N + i;
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < SINGLES; i++) MPI_Put(&values[i], 1, MPI_INT, next, i, 1, MPI_INT, win);
    MPI_Put(values, 4 * BLOCK - 1, MPI_INT, next, 7 * BLOCK, 1, blocks, win);
    MPI_Win_flush_all(win);
    MPI_Barrier(WORLD);
    MPI_Win_sync(win);
    for (int i = 0; i < SINGLES; i++) EQUAL(memory[i], previous * N + i);
    for (int i = 0; i < 4 * BLOCK - 1; i++) EQUAL(memory[(7 - i / BLOCK * 2) * BLOCK + i % BLOCK], previous * N + i);
    CHECK(memory[2 * BLOCK - 1] != previous * N + 4 * BLOCK - 1);
    MPI_Request request;
    MPI_Rget(seen, 4 * BLOCK, MPI_INT, next, 7 * BLOCK, 1, blocks, win, &request);
    wait_for(&request);
    CHECK(!memcmp(seen, values, (4 * BLOCK - 1) * sizeof(int)));
    /* The origin's blocks end within the target's. */
    MPI_Datatype halves;
    MPI_Type_vector(2, 3 * BLOCK / 2, 2 * BLOCK, MPI_INT, &halves);
    MPI_Type_commit(&halves);
    MPI_Datatype three;
    MPI_Type_vector(3, BLOCK, -2 * BLOCK, MPI_INT, &three);
    MPI_Type_commit(&three);
    set(seen, -1);
    MPI_Get(seen, 1, halves, next, 7 * BLOCK, 1, three, win);
    MPI_Win_flush_local(next, win);
    for (int i = 0; i < 3 * BLOCK; i++) EQUAL(seen[i < 3 * BLOCK / 2 ? i : i + BLOCK / 2], values[i]);
    CHECK(seen[3 * BLOCK / 2] == -1 && seen[7 * BLOCK / 2] == -1);
    MPI_Type_free(&halves), MPI_Type_free(&three);
    set(seen, -1);
    for (int i = 0; i < SINGLES; i++) MPI_Get(&seen[i], 1, MPI_INT, next, i, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    CHECK(!memcmp(seen, values, SINGLES * sizeof(int)));
    MPI_Type_free(&blocks);
}

int main(void) {
    start();
    /* The first long access of a window follows a fence that has not expected it. */
    for (int round = 1; round <= ROUNDS; round++) after_fences(round, round), MPI_Win_free(&win);
    after_fences(1, ROUNDS);
    MPI_Barrier(WORLD);
    under_locks();
    short_and_in_blocks();
    MPI_Win_free(&win);
    return finish();
}
