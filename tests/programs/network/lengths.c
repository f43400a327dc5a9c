/* Messages of the lengths around each provider's limits go round the ranks, and from all of them to one. */
#include "check.h"
#include <sys/wait.h>

static char out[4 * MIB], in[4 * MIB];

int main(void) {
    const int lengths[] = {8, 4 * KIB, 8 * KIB, 9 * KIB, 16 * KIB, 63724, 64000, 64 * KIB, 64 * KIB + 1, MIB, 4 * MIB};
    start();
    for (int i = 0; i < LENGTH(lengths); i++) {
        int bytes = lengths[i];
        CONTEXT("%d bytes", bytes);
        fill(out, bytes, rank);
        MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(in, bytes, previous));
        if (rank > 0) MPI_Send(out, bytes, MPI_BYTE, 0, 1 + i, WORLD);
        for (int left = size - 1; rank == 0 && left > 0; left--) {
            MPI_Status status;
            MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 1 + i, WORLD, &status);
            CHECK(is_filled(in, bytes, status.MPI_SOURCE));
        }
    }
    int status;
    pid_t child = fork();
    if (child == 0) _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return finish();
}
