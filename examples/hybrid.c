/* Computes pi with OpenMP within each rank, and MPI between them. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>

int main(int argc, char **argv) {
    enum { STRIPS = 10000000 };
    int level, rank, ranks;
    double pi = 0;
    /* Only the main thread calls MPI. */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
#pragma omp parallel for reduction(+ : pi)
    for (int strip = rank; strip < STRIPS; strip += ranks) {
        double x = (strip + 0.5) / STRIPS;
        pi += 4 / (1 + x * x) / STRIPS;
    }
    MPI_Allreduce(MPI_IN_PLACE, &pi, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("%d ranks of %d threads: pi is %.8f\n", ranks, omp_get_max_threads(), pi);
    return MPI_Finalize();
}
