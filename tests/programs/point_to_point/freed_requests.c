/* MPI_Finalize completes a message whose send and receive have both been freed. */
#include "check.h"

enum { BYTES = 8 * MIB };
static char out[BYTES], in[BYTES];

int main(void) {
    MPI_Request request;
    start();
    fill(out, BYTES, 1);
    if (rank == size - 1) {
        MPI_Irecv(in, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        MPI_Request_free(&request);
    }
    if (rank == 0) {
        MPI_Isend(out, BYTES, MPI_BYTE, size - 1, 0, WORLD, &request);
        MPI_Request_free(&request);
    }
    finish();
    CHECK(rank < size - 1 || is_filled(in, BYTES, 1));
    return 0;
}
