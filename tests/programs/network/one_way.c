/* Rank 0 has long finished its send while the message is still on its way. */
#include "check.h"

int main(void) {
    static char data[60 * KIB];
    start();
    fill(data, sizeof data, rank);
    if (rank == 0) MPI_Send(data, sizeof data, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(is_filled(data, sizeof data, 0));
    return finish();
}
