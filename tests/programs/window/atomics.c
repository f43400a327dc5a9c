/* Ranks that update the same places at once lose no update. */
#include "flavor.h"
#include <stddef.h>

enum { ROUNDS = REPEATS(2000), ROW = 40 };
struct counters {
    long tickets, swapped, locked, replaced;
    long double extended;
    double row[ROW];
    short narrow;
};
#define AT(field) 0, offsetof(struct counters, field)
static MPI_Win win;

static void increment_by_swap(void) {
    long old, seen = -1;
    do {
        old = seen;
        MPI_Compare_and_swap((long[]){old + 1}, &old, &seen, MPI_LONG, AT(swapped), win);
        MPI_Win_flush(0, win);
    } while (seen != old);
}

static void increment_under_lock(void) {
    long value;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(&value, 1, MPI_LONG, AT(locked), 1, MPI_LONG, win);
    MPI_Win_flush(0, win);
    value++;
    MPI_Put(&value, 1, MPI_LONG, AT(locked), 1, MPI_LONG, win);
    MPI_Win_unlock(0, win);
}

int main(void) {
    struct counters *base;
    double ones[ROW], before[ROW];
    long sums[2] = {0}, total;
    start();
    for (int i = 0; i < ROW; i++) ones[i] = 1;
    make_window(rank ? 0 : sizeof *base, 1, &base, &win);
    if (rank == 0) memset(base, 0, sizeof *base);
    MPI_Barrier(WORLD);
    for (long round = 1; round <= ROUNDS; round++) {
        long ticket, old, one = 1;
        long double extended = 1;
        short narrow = 1;
        MPI_Request request;
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Fetch_and_op(&one, &ticket, MPI_LONG, AT(tickets), MPI_SUM, win);
        MPI_Fetch_and_op(&round, &old, MPI_LONG, AT(replaced), MPI_REPLACE, win);
        MPI_Accumulate(&extended, 1, MPI_LONG_DOUBLE, AT(extended), 1, MPI_LONG_DOUBLE, MPI_SUM, win);
        MPI_Accumulate(&narrow, 1, MPI_SHORT, AT(narrow), 1, MPI_SHORT, MPI_SUM, win);
        /* One element and a whole row must be atomic with respect to each other. */
        MPI_Accumulate(ones, 1, MPI_DOUBLE, AT(row), 1, MPI_DOUBLE, MPI_SUM, win);
        C(MPI_Rget_accumulate)
        (ones, ROW, MPI_DOUBLE, before, ROW, MPI_DOUBLE, AT(row), ROW, MPI_DOUBLE, MPI_SUM, win, &request);
        wait_for(&request);
        CHECK(before[1] >= round - 1);
        increment_by_swap();
        MPI_Win_unlock(0, win);
        sums[0] += ticket;
        sums[1] += old;
        increment_under_lock();
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_LONG, MPI_SUM, WORLD);

    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
    C(MPI_Get_accumulate)(NULL, 0, MPI_DATATYPE_NULL, &total, 1, MPI_LONG, AT(tickets), 1, MPI_LONG, MPI_NO_OP, win);
    MPI_Win_unlock(0, win);
    EQUAL(total, size * ROUNDS);
    EQUAL(sums[0], total * (total - 1) / 2);
    if (rank == 0) {
        EQUAL(sums[1] + base->replaced, total * (ROUNDS + 1) / 2);
        CHECK(base->swapped == total && base->locked == total && base->extended == total && base->narrow == total);
        for (int i = 0; i < ROW; i++) EQUAL(base->row[i], i ? total : 2 * total);
    }
    MPI_Win_free(&win);
    return finish();
}
