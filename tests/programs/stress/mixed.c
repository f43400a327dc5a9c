/* Random point-to-point, collective and one-sided traffic on threads, with forks. Every byte is checked, and so is that
 * memory does not grow after the first half of the run.
 *
 *   mixed SEED SECONDS */
#include "archive.h"
#include "resident.h"
#include "traffic.h"
#include <pthread.h>

enum { LANES = 3, STEPS_A_ROUND = 10, ALLOWED_GROWTH = 16 * MIB };
static struct lane lanes[LANES];

static void *run_round(void *argument) {
    static void (*const steps[])(struct lane *, int) = {
        burst,      burst,       burst,      buffered, forked,   strided_ring, broadcast,         reduce,
        all_to_all, put_and_get, accumulate, transact, transact, transact,     renew_communicator};
    struct lane *lane = argument;
    for (int i = 0; i < STEPS_A_ROUND; i++) {
        int kind = draw(lane, LENGTH(steps));
        CONTEXT("Lane %d, step %ld, of kind %d.", (int)(lane - lanes), lane->steps++, kind);
        steps[kind](lane, draw(lane, 1 << 30));
    }
    return NULL;
}

static void open_lane(struct lane *lane, uint64_t seed) {
    void *base;
    lane->state = seed;
    MPI_Alloc_mem(BURST * LONGEST, MPI_INFO_NULL, &lane->out);
    MPI_Alloc_mem(BURST * LONGEST, MPI_INFO_NULL, &lane->in);
    lane->exposed = zeroed(1, LONGEST);
    /* Pages that are first touched late would pass for growth. */
    fill(lane->out, BURST * LONGEST, 0);
    fill(lane->in, BURST * LONGEST, 0);
    MPI_Comm_dup(WORLD, &lane->comm);
    MPI_Win_allocate(LONGEST, 1, MPI_INFO_NULL, WORLD, &base, &lane->windows[0]);
    MPI_Win_create(lane->exposed, LONGEST, 1, MPI_INFO_NULL, WORLD, &lane->windows[1]);
    for (int i = 0; i < LENGTH(lane->archives); i++) lane->archives[i] = open_archive(i);
}

static void close_lane(struct lane *lane) {
    for (int i = 0; i < LENGTH(lane->windows); i++) MPI_Win_free(&lane->windows[i]);
    for (int i = 0; i < LENGTH(lane->archives); i++) close_archive(lane->archives[i]);
    MPI_Comm_free(&lane->comm);
    MPI_Free_mem(lane->out);
    MPI_Free_mem(lane->in);
    free(lane->exposed);
}

/* The threads are joined each round, so that the deadlock detector is armed throughout. */
static void run_for(double seconds) {
    double end = MPI_Wtime() + seconds;
    for (int goes_on = 1; goes_on;) {
        pthread_t threads[LANES];
        for (int i = 0; i < LANES; i++) EQUAL(pthread_create(&threads[i], NULL, run_round, &lanes[i]), 0);
        for (int i = 0; i < LANES; i++) pthread_join(threads[i], NULL);
        goes_on = MPI_Wtime() < end;
        MPI_Bcast(&goes_on, 1, MPI_INT, 0, WORLD);
    }
}

int main(int argc, char **argv) {
    CHECK(argc == 3 && atof(argv[2]) > 0);
    start_at(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < LANES; i++) open_lane(&lanes[i], strtoull(argv[1], NULL, 0) * LANES + i);
    run_for(atof(argv[2]) / 2);
    long before = resident_bytes();
    run_for(atof(argv[2]) / 2);
    long growth = resident_bytes() - before;
    CONTEXT("Memory grew by %ld KiB; each lane took %ld steps.", growth / KIB, lanes[0].steps);
    CHECK(growth < ALLOWED_GROWTH);
    for (int i = 0; i < LANES; i++) close_lane(&lanes[i]);
    return finish();
}
