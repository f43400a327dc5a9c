/* One program, built against each MPI library in turn.
 *
 *   mpibench pair | crowd | start | sweep | patterns   [CASE]
 *
 * cases.h describes what it prints.
 */
#include "cases.h"

static void measure_rma(void) {
    if (only && strcmp(only, "fetch_and_add") != 0) return;
    long *counter;
    MPI_Win_allocate(sizeof *counter, sizeof *counter, MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &win);
    MPI_Win_lock_all(0, win);
    *counter = 0;
    MPI_Win_sync(win);
    measure("fetch_and_add", fetch_and_add, 0, 1);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void pair(void) {
    REQUIRE(size == 2);
    MPI_Type_vector(EDGE * EDGE, 1, EDGE, MPI_DOUBLE, &face);
    MPI_Type_commit(&face);
    measure("latency_8B", pingpong, 1, 2);
    measure("latency_1KiB", pingpong, 128, 2);
    measure("latency_32KiB", pingpong, 4 << 10, 2);
    measure("latency_4MiB", pingpong, 512 << 10, 2);
    measure("exchange_256KiB", exchange, 32 << 10, 1);
    measure("stream_8B", stream, WINDOW, WINDOW);
    measure("deep_match", deep_match, DEPTH, DEPTH);
    measure("strided_halo", halo, EDGE * EDGE, 1);
    measure("barrier", barrier, 0, 1);
    measure("allreduce_8B", allreduce, 1, 1);
    measure("allreduce_64KiB", allreduce, 8 << 10, 1);
    measure("allreduce_4MiB", allreduce, 512 << 10, 1);
    measure("bcast_1MiB", bcast, 128 << 10, 1);
    measure("alltoall_16KiB", alltoall, 2 << 10, 1);
    measure("comm_dup", comm_dup, 0, 1);
    measure_rma();
    MPI_Type_free(&face);
}

/* For more ranks than cores: a laptop, a CI runner, a container with a CPU quota. */
static void crowd(void) {
    REQUIRE(size * 128 * sizeof(double) <= MAX_BYTES);
    measure("crowd_barrier", barrier, 0, 1);
    measure("crowd_allreduce_8B", allreduce, 1, 1);
    measure("crowd_alltoall_1KiB", alltoall, 128, 1);
    measure("crowd_ring_8KiB", exchange, 1 << 10, 1);
}

static void measure_size(const char *stem, int bytes, Case *run, int count, int operations) {
    char name[64];
    snprintf(name, sizeof name, "%s_%d", stem, bytes);
    if (!only || strcmp(only, stem) == 0) measure_always(name, run, count, operations);
}

/* One message at a time, and many at a time, of every power of two. */
static void sweep(void) {
    REQUIRE(size == 2);
    round_seconds = 0.002;
    for (int bytes = 1; bytes <= LONGEST; bytes *= 2) measure_size("latency", bytes, pingpong_bytes, bytes, 2);
    for (int bytes = 1; bytes <= LONGEST; bytes *= 2) measure_size("stream", bytes, stream_bytes, bytes, burst(bytes));
}

/* The other patterns, with sizes a factor of four apart. */
static void patterns(void) {
    const struct {
        const char *name;
        Case *run;
    } all[] = {{"exchange", exchange},   {"bcast", bcast},         {"reduce", reduce},
               {"allreduce", allreduce}, {"allgather", allgather}, {"alltoall", alltoall}};
    round_seconds = 0.002;
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        for (int bytes = 8; bytes <= MAX_BYTES / size; bytes *= 4)
            measure_size(all[i].name, bytes, all[i].run, bytes / 8, 1);
}

/* A whole short job; the caller times it. Memory is the mean proportional set size of a rank. */
static void start(void) {
    comm_dup(0, 0);
    allreduce(1, 1);
    long kib = 0, total;
    char line[128];
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    REQUIRE(rollup);
    while (fgets(line, sizeof line, rollup) && sscanf(line, "Pss: %ld", &kib) != 1) {
    }
    fclose(rollup);
    MPI_Allreduce(&kib, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("memory_%d %.2f MiB\n", size, total / 1024.0 / size);
}

int main(int argc, char **argv) {
    const char *suite = argc > 1 ? argv[1] : "";
    only = argc > 2 ? argv[2] : NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    peer = rank ^ 1;
    size_t room = strcmp(suite, "sweep") == 0 ? LONGEST : MAX_BYTES;
    out = aligned_alloc(4096, room);
    in = aligned_alloc(4096, room);
    REQUIRE(out && in);
    if (strcmp(suite, "start") != 0) {
        memset(out, 0, room);
        memset(in, 0, room);
    }

    if (strcmp(suite, "pair") == 0)
        pair();
    else if (strcmp(suite, "crowd") == 0)
        crowd();
    else if (strcmp(suite, "start") == 0)
        start();
    else if (strcmp(suite, "sweep") == 0)
        sweep();
    else if (strcmp(suite, "patterns") == 0)
        patterns();
    else {
        if (rank == 0) fprintf(stderr, "usage: mpibench pair|crowd|start|sweep|patterns [CASE]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    free(out);
    free(in);
    MPI_Finalize();
    return 0;
}
