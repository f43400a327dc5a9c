/* Times work whose cost could grow faster than its size, at one size and at ten times that. `bench/growth` runs it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
enum { FEW = 20000, MOST = 10 * FEW, MESSAGES = 100000 };

static int rank, out, in, numbers[MOST];
static MPI_Request requests[MOST];

static void receive(int source, int tag) { MPI_Recv(&in, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE); }

static void start_sends(int count, int dest, int tag) {
    for (int i = 0; i < count; i++) MPI_Issend(&out, 1, MPI_INT, dest, tag, WORLD, &requests[i]);
}

static void wait_all(int count) { MPI_Waitall(count, requests, MPI_STATUSES_IGNORE); }

static void synchronous_sends(int count) {
    start_sends(count, 1 - rank, 0);
    for (int i = 0; i < count; i++) receive(1 - rank, 0);
    wait_all(count);
}

/* The other rank's messages lie behind as many of this rank's own. */
static void wildcards(int count, int source, int tag) {
    for (int i = 0; i < count; i++) MPI_Send(&out, 1, MPI_INT, rank, 1, WORLD);
    MPI_Barrier(WORLD);
    for (int i = 0; i < count; i++) {
        MPI_Sendrecv(&out, 1, MPI_INT, 1 - rank, 2, &in, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < count; i++) receive(rank, 1);
}

static void any_tag(int count) { wildcards(count, 1 - rank, MPI_ANY_TAG); }
static void any_source(int count) { wildcards(count, MPI_ANY_SOURCE, 2); }

static void cancels(int count) {
    start_sends(count, rank, 3);
    for (int i = count - 1; i >= 0; i--) MPI_Cancel(&requests[i]);
    wait_all(count);
}

static void attributes(int count) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < count; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &numbers[i], NULL);
        MPI_Comm_set_attr(comm, numbers[i], &out);
    }
    MPI_Comm_free(&comm);
    for (int i = 0; i < count; i++) MPI_Comm_free_keyval(&numbers[i]);
}

static void barriers(int count) {
    for (int i = 0; i < count; i++) MPI_Ibarrier(WORLD, &requests[i]);
    wait_all(count);
}

static void testall(int count) {
    int done = 0;
    for (int i = 0; i < count; i++) MPI_Irecv(&numbers[i], 1, MPI_INT, rank, 4, WORLD, &requests[i]);
    for (int i = 0; !done; i++) {
        if (i < count) MPI_Send(&out, 1, MPI_INT, rank, 4, WORLD);
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
    }
}

static void buffered_sends(int count) {
    void *space;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < count; i++) MPI_Bsend(&out, 1, MPI_INT, rank, 5, WORLD);
    for (int i = 0; i < count; i++) receive(rank, 5);
    MPI_Buffer_detach(&space, &(int){0});
}

/* The microseconds that each of `count` operations takes, in the best of three runs. */
static double time_each(void (*work)(int), int count) {
    double least = 1e9;
    for (int run = 0; run < 3; run++) {
        MPI_Barrier(WORLD);
        double began = MPI_Wtime();
        work(count);
        double seconds = MPI_Wtime() - began;
        least = seconds < least ? seconds : least;
    }
    return 1e6 * least / count;
}

static void exchanges(int count) {
    for (int i = 0; i < count; i++) {
        MPI_Irecv(&in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, requests);
        MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
}

static double time_beside_windows(int count) {
    MPI_Win windows[count];
    for (int i = 0; i < count; i++) MPI_Win_create(&numbers[i], sizeof(int), 1, MPI_INFO_NULL, WORLD, &windows[i]);
    double each = time_each(exchanges, MESSAGES);
    for (int i = 0; i < count; i++) MPI_Win_free(&windows[i]);
    return each;
}

static void report(const char *name, int few, double with_few, double with_many) {
    if (rank == 0) printf("%-18s %7d %7.2f us %7d %7.2f us\n", name, few, with_few, 10 * few, with_many);
}

#define MEASURE(work) report(#work, FEW, time_each(work, FEW), time_each(work, MOST))

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MEASURE(synchronous_sends);
    MEASURE(any_tag);
    MEASURE(any_source);
    MEASURE(cancels);
    MEASURE(buffered_sends);
    MEASURE(attributes);
    MEASURE(barriers);
    MEASURE(testall);
    report("idle_windows", 500, time_beside_windows(500), time_beside_windows(5000));
    return MPI_Finalize();
}
