/* Rank 0 leaves itself two descriptors, and then needs one for each other rank.
 *
 *   few_descriptors soft|hard accepts|connects */
#include "check.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    CHECK(argc == 3);
    int accepts = !strcmp(argv[2], "accepts"), value = -1;
    start();
    if (rank == 0) {
        struct rlimit limit;
        int lowest_free = dup(STDERR_FILENO);
        EQUAL(close(lowest_free) || getrlimit(RLIMIT_NOFILE, &limit), 0);
        limit.rlim_cur = lowest_free + 2;
        if (!strcmp(argv[1], "hard")) limit.rlim_max = limit.rlim_cur;
        EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
    }
    for (int peer = 1; peer < size; peer++) {
        int sender = accepts ? peer : 0, receiver = peer - sender;
        if (rank == sender) MPI_Send(&peer, 1, MPI_INT, receiver, 0, WORLD);
        if (rank != receiver) continue;
        MPI_Recv(&value, 1, MPI_INT, sender, 0, WORLD, MPI_STATUS_IGNORE);
        EQUAL(value, peer);
    }
    return finish();
}
