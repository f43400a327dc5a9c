/* The cases that the benchmarks share, and how they are timed.
 *
 * Each prints "case value unit" per line; lower is better in every case. Each timing is the median of
 * ROUNDS rounds, taken on the slowest rank. Every case checks what it received, and senders of
 * large messages rewrite their buffer first, as applications do, so caches are not flattered.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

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

static void print_median(const char *name, const char *suffix, double *rounds, int count, double operations) {
    qsort(rounds, count, sizeof *rounds, ascending);
    if (rank == 0 && count > 0) printf("%s%s %.4f us\n", name, suffix, rounds[count / 2] / operations * 1e6);
    fflush(stdout);
}

/* Whether a cache line now takes more than so many seconds from one of two ranks to the other. */
static int is_far(volatile long *line, double seconds) {
    double least = seconds * 2;
    for (int trial = 0; trial < 3; trial++) {
        double began = MPI_Wtime();
        for (int i = 0; i < 100; i++) {
            while (*line % 2 != rank) continue;
            ++*line;
        }
        double each = (MPI_Wtime() - began) / 200;
        least = each < least ? each : least;
    }
    int answer = least > seconds;
    MPI_Bcast(&answer, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return answer;
}

/* Sorts the rounds by the distance of the cores before and after each. A nap lets a host place its virtual CPUs anew.
 */
static void measure_apart(const char *name, Case *run, int count, int repeats, int operations, double seconds) {
    enum { ENOUGH = 3, TRIES = 24 };
    MPI_Win probe;
    long *line;
    MPI_Win_allocate_shared(rank == 0 ? 4096 : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &line, &probe);
    MPI_Win_shared_query(probe, 0, &(MPI_Aint){0}, &(int){0}, &line);
    line += 256;
    if (rank == 0) *line = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    double rounds[2][ENOUGH];
    int counts[2] = {0, 0};
    for (int try = 0; try < TRIES && counts[0] + counts[1] < 2 * ENOUGH; try++) {
        int before = is_far(line, seconds);
        if (counts[before] == ENOUGH) {
            nanosleep(&(struct timespec){.tv_nsec = 300000}, NULL);
            continue;
        }
        timed(run, count, repeats);
        rounds[before][counts[before]] = timed(run, count, repeats);
        counts[before] += is_far(line, seconds) == before;
    }
    MPI_Win_free(&probe);
    print_median(name, "@near", rounds[0], counts[0], (double)repeats * operations);
    print_median(name, "@far", rounds[1], counts[1], (double)repeats * operations);
}

/* Reports the time of one call of `run`, divided by the operations that the call holds. */
static void measure_always(const char *name, Case *run, int count, int operations) {
    const char *apart = size == 2 ? getenv("BENCH_APART") : NULL;
    int repeats = 1;
    timed(run, count, 2);
    while (timed(run, count, repeats) < (apart ? round_seconds / 20 : round_seconds)) repeats *= 2;
    if (apart) return measure_apart(name, run, count, repeats, operations, atof(apart) * 1e-9);
    double rounds[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) rounds[i] = timed(run, count, repeats);
    print_median(name, "", rounds, ROUNDS, (double)repeats * operations);
}

static void measure(const char *name, Case *run, int count, int operations) {
    if (!only || strcmp(only, name) == 0) measure_always(name, run, count, operations);
}
