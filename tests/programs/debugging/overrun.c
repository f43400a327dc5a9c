/* Receives a message that is one byte longer than its memory. The argument is that length. */
#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int bytes = atoi(argv[1]);
    start();
    char *data = calloc(bytes - rank, 1);
    /* A count that is too large does no harm while the message is short. */
    if (rank == 0) MPI_Send(data, bytes - 1, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(data, bytes, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) puts("the first has fitted");
    if (rank == 0) MPI_Send(data, bytes, MPI_CHAR, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(data, bytes, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    free(data);
    return finish();
}
