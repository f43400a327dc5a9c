/* Each new window is apt to lie where the last one did, and a message from it must have its own bytes. */
#include "check.h"

static char in[MIB];

int main(void) {
    start();
    for (int round = 0; round < 4; round++) {
        MPI_Win win;
        char *base;
        MPI_Win_allocate_shared(MIB, 1, MPI_INFO_NULL, MPI_COMM_SELF, &base, &win);
        fill(base, MIB, round * size + rank);
        MPI_Sendrecv(base, MIB, MPI_BYTE, next, 0, in, MIB, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(in, MIB, round * size + previous));
        MPI_Win_free(&win);
    }
    return finish();
}
