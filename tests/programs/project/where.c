/* Prints the size of its job, and the file that its MPI comes from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
    int rank, ranks = 1;
    Dl_info library;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!dladdr(dlsym(RTLD_NEXT, "MPI_Init"), &library)) return 1;
    char *path = realpath(library.dli_fname, NULL);
    if (rank == 0) printf("%d ranks on %s\n", ranks, path);
    free(path);
    return MPI_Finalize();
}
