/* Put, get and accumulate under every kind of synchronisation. */
#include "flavor.h"

enum { N = 20000 };
enum { FENCE, ACTIVE, EXCLUSIVE, ALL, KINDS };
static MPI_Win win;
static MPI_Group origins, targets;
static int *base, data[N], got[N];

static void open_epoch(int kind) {
    if (kind == FENCE) MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    if (kind == ACTIVE) MPI_Win_post(origins, 0, win), MPI_Win_start(targets, 0, win);
    if (kind == EXCLUSIVE) MPI_Barrier(WORLD), MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    if (kind == ALL) MPI_Barrier(WORLD), MPI_Win_lock_all(0, win);
}

static void close_epoch(int kind, int polling) {
    if (kind == FENCE) MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    if (kind == ACTIVE) MPI_Win_complete(win);
    if (kind == ACTIVE && !polling) MPI_Win_wait(win);
    while (kind == ACTIVE && polling && !ASK(MPI_Win_test, win)) continue;
    if (kind == EXCLUSIVE) MPI_Win_unlock(next, win), MPI_Barrier(WORLD);
    if (kind == ALL) MPI_Win_unlock_all(win), MPI_Barrier(WORLD);
}

/* The origin's ints go to the odd places of the target. */
static void transfer(int kind, int n) {
    MPI_Datatype strided;
    MPI_Request request = MPI_REQUEST_NULL;
    CONTEXT("Kind %d, count %d.", kind, n);
    MPI_Type_vector(n, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    for (int i = 0; i < n; i++) data[i] = i * size + rank + kind, base[2 * i] = base[2 * i + 1] = -1;
    for (int step = 0; step < 3; step++) {
        open_epoch(kind);
        if (step == 0 && kind != ALL) C(MPI_Put)(data, n, MPI_INT, next, 1, 1, strided, win);
        if (step == 0 && kind == ALL) C(MPI_Rput)(data, n, MPI_INT, next, 1, 1, strided, win, &request);
        if (step == 1 && kind != ALL) C(MPI_Accumulate)(data, n, MPI_INT, next, 1, 1, strided, MPI_SUM, win);
        if (step == 1 && kind == ALL) C(MPI_Raccumulate)(data, n, MPI_INT, next, 1, 1, strided, MPI_SUM, win, &request);
        if (step == 2 && kind != ALL) C(MPI_Get)(got, n, MPI_INT, next, 1, 1, strided, win);
        if (step == 2 && kind == ALL) C(MPI_Rget)(got, n, MPI_INT, next, 1, 1, strided, win, &request);
        MPI_Put(data, n, MPI_INT, MPI_PROC_NULL, 0, n, MPI_INT, win);
        wait_for(&request);
        close_epoch(kind, step % 2);
        for (int i = 0; i < n; i++) {
            EQUAL(base[2 * i], -1);
            EQUAL(base[2 * i + 1], (step ? 2 : 1) * (i * size + previous + kind));
        }
    }
    for (int i = 0; i < n; i++) EQUAL(got[i], 2 * data[i]);
    MPI_Type_free(&strided);
    MPI_Barrier(WORLD);
}

int main(void) {
    MPI_Group all;
    MPI_Aint *bytes;
    int *value;
    start();
    make_window(2 * N * sizeof(int) + rank, sizeof(int), &base, &win);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_BASE, &value) && value == base);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_SIZE, &bytes) && *bytes == 8 * N + rank);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_DISP_UNIT, &value) && *value == sizeof(int));
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_CREATE_FLAVOR, &value) && *value == FLAVOR);
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_MODEL, &value) && *value == MPI_WIN_UNIFIED);
    MPI_Win_get_group(win, &all);
    MPI_Group_incl(all, 1, &previous, &origins);
    MPI_Group_incl(all, 1, &next, &targets);
    for (int kind = 0; kind < KINDS; kind++) transfer(kind, 1), transfer(kind, N);
    MPI_Win_free(&win);
    CHECK(win == MPI_WIN_NULL);
    return finish();
}
