/* What recovery takes, in microseconds. It needs 3 ranks or more under --with-ft ulfm, and the last of them dies. */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { BATCHES = 30 };

/* All ranks are on one host. */
static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static void report(const char *name, double time, MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, comm);
    if (rank == 0) printf("%s %.3f\n", name, time);
}

static void agree(MPI_Comm comm) { MPIX_Comm_agree(comm, &(int){1}); }

static void allreduce(MPI_Comm comm) { MPI_Allreduce(MPI_IN_PLACE, &(double){0}, 1, MPI_DOUBLE, MPI_SUM, comm); }

/* The time of a call in the best batch, over that on another communicator if there is one. Their batches take turns. */
static double best(void (*call)(MPI_Comm), int calls, MPI_Comm comm, MPI_Comm other) {
    double least[2] = {1e30, other == MPI_COMM_NULL ? calls : 1e30};
    for (int batch = 0; batch < 2 * BATCHES; batch += other == MPI_COMM_NULL ? 2 : 1) {
        double began = now();
        for (int i = 0; i < calls; i++) call(batch % 2 ? other : comm);
        double took = now() - began;
        if (took < least[batch % 2]) least[batch % 2] = took;
    }
    return least[0] / least[1];
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Comm smaller, copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    report("agree", best(agree, 100, MPI_COMM_WORLD, MPI_COMM_NULL), MPI_COMM_WORLD);

    double death = now() + 50000;
    MPI_Bcast(&death, 1, MPI_DOUBLE, size - 1, MPI_COMM_WORLD);
    while (rank == size - 1)
        if (now() >= death) raise(SIGKILL);
    MPI_Barrier(MPI_COMM_WORLD);
    double heard = now();
    MPIX_Comm_shrink(MPI_COMM_WORLD, &smaller);
    double shrunk = now();
    report("failed_barrier", heard - death, smaller);
    report("shrunk", shrunk - death, smaller);

    MPI_Comm_dup(smaller, &copy);
    report("allreduce_shrunk_over_new", best(allreduce, 2000, smaller, copy), smaller);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&smaller);
    return MPI_Finalize();
}
