/* A buffer for one message is free again once the sender knows, by whatever route, that the message was received. */
#include "check.h"

enum { BYTES = 100 * KIB };
static char space[BYTES + MPI_BSEND_OVERHEAD], data[BYTES];

int main(void) {
    start();
    int sender = 1 % size, receiver = size - 1;
    MPI_Buffer_attach(space, sizeof space);
    for (int round = 0; round < 300; round++) {
        data[0] = (char)(rank == sender ? round : round - 1);
        if (rank == sender) MPI_Bsend(data, BYTES, MPI_BYTE, receiver, 0, WORLD);
        if (rank == receiver) {
            MPI_Recv(data, BYTES, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
            EQUAL(data[0], (char)round);
        }
        MPI_Barrier(WORLD);
    }
    return finish();
}
