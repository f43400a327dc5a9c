/* What `scale` runs: starts, passes a barrier and ends. With an argument, it prints the mean memory of a rank first. */
#include <mpi.h>
#include <stdio.h>

/* The proportional set size, which counts a shared page once for the whole job. */
static long own_kibibytes(void) {
    long kibibytes = -1;
    char line[128];
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    if (!rollup) return -1;
    while (fgets(line, sizeof line, rollup) && sscanf(line, "Pss: %ld", &kibibytes) != 1) {
    }
    fclose(rollup);
    return kibibytes;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Barrier(MPI_COMM_WORLD);
    if (argc > 1) {
        int rank, size;
        long own = own_kibibytes(), total;
        if (own < 0) MPI_Abort(MPI_COMM_WORLD, 1);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        MPI_Allreduce(&own, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0) printf("%f\n", total / 1024.0 / size);
    }
    return MPI_Finalize();
}
