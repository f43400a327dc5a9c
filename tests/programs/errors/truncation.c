/* A message that is too long is an error of its receive alone, and writes nothing beyond the buffer. */
#include "check.h"

static char out[MIB], in[MIB];

static void overflow(int bytes, int room, int posted_first) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CONTEXT("%d bytes into %d, posted first %d.", bytes, room, posted_first);
    memset(in, 0, bytes);
    if (posted_first) MPI_Irecv(in, room, MPI_BYTE, previous, 1, WORLD, &requests[1]);
    MPI_Barrier(WORLD);
    MPI_Isend(out, bytes, MPI_BYTE, next, 1, WORLD, &requests[0]);
    if (posted_first) {
        FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
        FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
        CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS || statuses[0].MPI_ERROR == MPI_ERR_PENDING);
    } else {
        MPI_Probe(previous, 1, WORLD, MPI_STATUS_IGNORE);
        FAILS(MPI_Recv(in, room, MPI_BYTE, previous, 1, WORLD, &statuses[1]), MPI_ERR_TRUNCATE);
    }
    wait_for(&requests[0]);
    CHECK(statuses[1].MPI_SOURCE == previous && statuses[1].MPI_TAG == 1);
    for (int i = room; i < bytes; i++) EQUAL(in[i], 0);
    pass_round(bytes);
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    memset(out, 1, sizeof out);
    for (int bytes = 4; bytes <= MIB; bytes *= 8)
        for (int way = 0; way < 6; way++) overflow(bytes, (int[]){0, bytes / 2, bytes - 1}[way / 2], way % 2);
    return finish();
}
