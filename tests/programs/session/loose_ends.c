/* A session outlives MPI_Finalize, and ends on one rank while another still has business with it. */
#include "session.h"

enum { BYTES = 8 * MIB };
static char data[BYTES];

int main(void) {
    MPI_Session session;
    MPI_Request request, early, cancelled;
    MPI_Status status;
    MPI_Comm all = open_session(&session, "mpi://WORLD");
    start();
    /* The other ranks end MPI with a message of a collective that they have yet to join. */
    if (rank == 0) MPI_Ibarrier(all, &early);
    MPI_Finalize();
    if (rank > 0) MPI_Ibarrier(all, &early);
    wait_for(&early);

    if (rank == 0) {
        fill(data, BYTES, 1);
        MPI_Issend(NULL, 0, MPI_BYTE, 2, 0, all, &cancelled);
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, all, &request);
        MPI_Request_free(&request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 1, all);
        usleep(300000);
        MPI_Cancel(&cancelled);
        MPI_Wait(&cancelled, &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    } else if (rank == 1) {
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, all, &request);
        MPI_Request_free(&request);
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, all, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&all);
    EQUAL(MPI_Session_finalize(&session), MPI_SUCCESS);
    CHECK(rank != 1 || is_filled(data, BYTES, 1));
    if (rank == 0) puts("passed");
    return 0;
}
