/* A rank has no descriptor left when it calls MPI_Init, or no address space when it allocates. */
#include "check.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    MPI_Win win;
    void *base;
    CHECK(argc == 2);
    if (!strcmp(argv[1], "descriptors")) {
        EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}), 0);
        while (dup(STDIN_FILENO) >= 0) continue;
    }
    start();
    EQUAL(setrlimit(RLIMIT_AS, &(struct rlimit){MIB, MIB}), 0);
    MPI_Win_allocate(256 * MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    return finish();
}
