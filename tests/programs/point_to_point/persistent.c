/* A persistent request reads its buffer afresh at each start, and outlives its type and communicator. */
#include "check.h"

static char out[200 * KIB], in[200 * KIB];

int main(void) {
    start();
    for (int bytes = 12; bytes <= LENGTH(out); bytes *= 4) {
        MPI_Request requests[2];
        MPI_Datatype type;
        MPI_Comm comm;
        MPI_Comm_dup(WORLD, &comm);
        MPI_Type_contiguous(bytes, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        C(MPI_Recv_init)(in, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[0]);
        C(MPI_Send_init)(out, 1, type, next, 9, comm, &requests[1]);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);

        MPI_Status statuses[2];
        MPI_Start(&requests[0]);
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], statuses);
        CHECK(ASK(MPI_Test_cancelled, statuses));
        MPI_Barrier(WORLD);
        for (int round = 0; round < 20; round++) {
            fill(out, bytes, rank + round);
            MPI_Startall(2, requests);
            MPI_Waitall(2, requests, statuses);
            CHECK(statuses[0].MPI_SOURCE == previous && !ASK(MPI_Test_cancelled, statuses));
            CHECK(is_filled(in, bytes, previous + round));
        }
        for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
    }
    return finish();
}
