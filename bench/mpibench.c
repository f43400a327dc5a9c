/* One program, built against each MPI library in turn.
 *
 *   mpibench pair | crowd | threads | start | sweep | patterns   [CASE]
 *
 * Prints "case value unit" per line; lower is better in every case. Each timing is the median of
 * ROUNDS rounds, taken on the slowest rank. Every case checks what it received, and senders of
 * large messages rewrite their buffer first, as applications do, so caches are not flattered.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 7, WINDOW = 64, DEPTH = 4096, EDGE = 96, MAX_BYTES = 8 << 20, LONGEST = 64 << 20 };
static double round_seconds = 0.02;

static int rank, size, peer;
static double *out, *in;
static const char *only;
static MPI_Datatype face;
static MPI_Win win;
static long fetched;

#define REQUIRE(holds)                                                                                                 \
    do {                                                                                                               \
        if (!(holds)) {                                                                                                \
            fprintf(stderr, "mpibench: wrong result on rank %d: %s\n", rank, #holds);                                  \
            MPI_Abort(MPI_COMM_WORLD, 1);                                                                              \
        }                                                                                                              \
    } while (0)

/* Writes one word in every cache line, so that each line is dirty in the writer's cache. */
static void stamp(double *buffer, int count, double value) {
    for (int i = 0; i < count; i += 8) buffer[i] = value;
}

static int stamped(const double *buffer, int count, double value) {
    int same = 1;
    for (int i = 0; i < count; i += 8) same &= buffer[i] == value;
    return same;
}

static void pingpong(int count, int step) {
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank) {
            stamp(out, count, step);
            MPI_Send(out, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(stamped(in, count, step));
        }
    }
}

static void exchange(int count, int step) {
    stamp(out, count, step);
    MPI_Sendrecv(out, count, MPI_DOUBLE, (rank + 1) % size, 0, in, count, MPI_DOUBLE, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    REQUIRE(stamped(in, count, step));
}

static void stream(int count, int step) {
    MPI_Request requests[WINDOW];
    for (int i = 0; i < count; i++) {
        if (rank == 0) {
            out[i] = step + i;
            MPI_Isend(&out[i], 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        } else {
            MPI_Irecv(&in[i], 1, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        }
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        for (int i = 0; i < count; i++) REQUIRE(in[i] == step + i);
        MPI_Send(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
    }
}

/* Many posted receives, matched in the reverse of the order in which they were posted. */
static void deep_match(int count, int step) {
    static MPI_Request requests[DEPTH];
    if (rank == 1)
        for (int tag = 0; tag < count; tag++)
            MPI_Irecv(&in[tag], 1, MPI_DOUBLE, peer, tag, MPI_COMM_WORLD, &requests[tag]);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        for (int tag = 0; tag < count; tag++) REQUIRE(in[tag] == step + tag);
    } else {
        for (int tag = count - 1; tag >= 0; tag--) {
            double value = step + tag;
            MPI_Send(&value, 1, MPI_DOUBLE, peer, tag, MPI_COMM_WORLD);
        }
    }
}

/* The strided face of a 3-D grid, as a stencil code exchanges it. */
static void halo(int count, int step) {
    for (int i = 0; i < count; i++) out[i * EDGE] = step + i;
    MPI_Sendrecv(out, 1, face, peer, 0, in, 1, face, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++) REQUIRE(in[i * EDGE] == step + i);
}

static void barrier(int count, int step) {
    (void)count, (void)step;
    MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduce(int count, int step) {
    stamp(out, count, step + rank);
    MPI_Allreduce(out, in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE(stamped(in, count, (double)step * size + size * (size - 1) / 2));
}

static void bcast(int count, int step) {
    int root = step % size;
    if (rank == root) stamp(in, count, step);
    MPI_Bcast(in, count, MPI_DOUBLE, root, MPI_COMM_WORLD);
    REQUIRE(stamped(in, count, step));
}

static void alltoall(int count, int step) {
    for (int to = 0; to < size; to++) stamp(out + to * count, count, step + rank);
    MPI_Alltoall(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int from = 0; from < size; from++) REQUIRE(stamped(in + from * count, count, step + from));
}

static void reduce(int count, int step) {
    int root = step % size;
    stamp(out, count, step + rank);
    MPI_Reduce(out, in, count, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
    if (rank == root) REQUIRE(stamped(in, count, (double)step * size + size * (size - 1) / 2));
}

static void allgather(int count, int step) {
    stamp(out, count, step + rank);
    MPI_Allgather(out, count, MPI_DOUBLE, in, count, MPI_DOUBLE, MPI_COMM_WORLD);
    for (int from = 0; from < size; from++) REQUIRE(stamped(in + from * count, count, step + from));
}

/* As `stamp` and `stamped`, for any number of bytes. */
static void mark(void *buffer, int bytes, int value) {
    for (int i = 0; i < bytes; i += 64) ((char *)buffer)[i] = (char)value;
}

static int marked(const void *buffer, int bytes, int value) {
    int same = 1;
    for (int i = 0; i < bytes; i += 64) same &= ((const char *)buffer)[i] == (char)value;
    return same;
}

static void pingpong_bytes(int bytes, int step) {
    for (int turn = 0; turn < 2; turn++) {
        if (turn == rank) {
            mark(out, bytes, step);
            MPI_Send(out, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(marked(in, bytes, step));
        }
    }
}

/* How many messages of a size are under way at a time. */
static int burst(int bytes) { return bytes >= MAX_BYTES ? 1 : bytes > MAX_BYTES / WINDOW ? MAX_BYTES / bytes : WINDOW; }

static void stream_bytes(int bytes, int step) {
    MPI_Request requests[WINDOW];
    int count = burst(bytes);
    for (int i = 0; i < count; i++) {
        if (rank == 0) {
            mark((char *)out + i * bytes, bytes, step + i);
            MPI_Isend((char *)out + i * bytes, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        } else {
            MPI_Irecv((char *)in + i * bytes, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        }
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else {
        for (int i = 0; i < count; i++) REQUIRE(marked((char *)in + i * bytes, bytes, step + i));
        MPI_Send(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
    }
}

static void comm_dup(int count, int step) {
    (void)count, (void)step;
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
}

static void fetch_and_add(int count, int step) {
    (void)count, (void)step;
    long one = 1, before;
    MPI_Fetch_and_op(&one, &before, MPI_LONG, peer, 0, MPI_SUM, win);
    MPI_Win_flush(peer, win);
    REQUIRE(before == fetched++);
}

typedef void Case(int count, int step);

static double timed(Case *run, int count, int repeats) {
    static int step;
    MPI_Barrier(MPI_COMM_WORLD);
    double began = MPI_Wtime();
    for (int i = 0; i < repeats; i++) run(count, step++);
    double mine = MPI_Wtime() - began, slowest;
    MPI_Allreduce(&mine, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Reports the time of one call of `run`, divided by the operations that the call holds. */
static void measure_always(const char *name, Case *run, int count, int operations) {
    int repeats = 1;
    timed(run, count, 2);
    while (timed(run, count, repeats) < round_seconds) repeats *= 2;
    double rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) rounds[i] = timed(run, count, repeats);
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    if (rank == 0) printf("%s %.4f us\n", name, rounds[ROUNDS / 2] / repeats / operations * 1e6);
    fflush(stdout);
}

static void measure(const char *name, Case *run, int count, int operations) {
    if (!only || strcmp(only, name) == 0) measure_always(name, run, count, operations);
}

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

static void threads(void) {
    REQUIRE(size == 2);
    measure("mt_latency_8B", pingpong, 1, 2);
    measure("mt_stream_8B", stream, WINDOW, WINDOW);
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
    int wanted = strcmp(suite, "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, given;
    MPI_Init_thread(&argc, &argv, wanted, &given);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    REQUIRE(given >= wanted);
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
    else if (strcmp(suite, "threads") == 0)
        threads();
    else if (strcmp(suite, "start") == 0)
        start();
    else if (strcmp(suite, "sweep") == 0)
        sweep();
    else if (strcmp(suite, "patterns") == 0)
        patterns();
    else {
        if (rank == 0) fprintf(stderr, "usage: mpibench pair|crowd|threads|start|sweep|patterns [CASE]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    free(out);
    free(in);
    MPI_Finalize();
    return 0;
}
