/* The messages of all communicators count against the attached buffer, whichever engines serve those. */
#include "check.h"

enum { LONG = 200 * KIB };

int main(void) {
    static char room[LONG + MPI_BSEND_OVERHEAD], data[LONG];
    MPI_Comm comms[2];
    void *address;
    start_at(MPI_THREAD_MULTIPLE);
    return_errors();
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) {
        EQUAL(MPI_Bsend(data, LONG, MPI_BYTE, 1, 0, comms[0]), MPI_SUCCESS);
        FAILS(MPI_Bsend(data, LONG, MPI_BYTE, 1, 0, comms[1]), MPI_ERR_BUFFER);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Recv(data, LONG, MPI_BYTE, 0, 0, comms[0], MPI_STATUS_IGNORE);
    EQUAL(ASK(MPI_Buffer_detach, &address), sizeof room);
    for (int i = 0; i < 2; i++) MPI_Comm_free(&comms[i]);
    return finish();
}
