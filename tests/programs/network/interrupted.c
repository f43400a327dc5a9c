/* The last rank runs the argument as a shell command, while all wait for a message that never comes.
 * Rank 0 prints when that is, in seconds since 1970. */
#include "check.h"
#include <time.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    start();
    pass_round(8);
    MPI_Barrier(WORLD);
    if (rank == 0) printf("%lld\n", (long long)time(NULL)), fflush(stdout);
    MPI_Barrier(WORLD);
    /* Nothing is in flight when the command runs. */
    if (next > 0) MPI_Send(NULL, 0, MPI_INT, size - 1, 1, WORLD);
    if (next == 0) {
        for (int peer = 0; peer < rank; peer++) MPI_Recv(NULL, 0, MPI_INT, peer, 1, WORLD, MPI_STATUS_IGNORE);
        EQUAL(system(argv[1]), 0);
    }
    MPI_Recv(NULL, 0, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
    return finish();
}
