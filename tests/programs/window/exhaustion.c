/* A window that one rank cannot have fails on all, and windows that are freed give everything back. */
#include "check.h"
#include <sys/resource.h>

int main(void) {
    MPI_Win win;
    char *base;
    start();
    return_errors();
    FAILS(MPI_Win_allocate(rank == size - 1 ? (MPI_Aint)1 << 60 : 8, 1, MPI_INFO_NULL, WORLD, &base, &win),
          MPI_ERR_NO_MEM);
    /* Valgrind allows no change of the hard limit. */
    struct rlimit limit;
    EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 64;
    EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    for (int round = 0; round < 300; round++) {
        EQUAL(MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, WORLD, &base, &win), MPI_SUCCESS);
        base[MIB - 1] = 1;
        MPI_Win_free(&win);
    }
    return finish();
}
