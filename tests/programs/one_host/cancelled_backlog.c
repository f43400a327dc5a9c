/* Sends that are cancelled while their receiver is away, some before there was room for them, leave no trace. The nap
 * only makes it likely that the ring fills. */
#include "check.h"

enum { MANY = 10000, NAP = 100000 };

int main(void) {
    static MPI_Request requests[MANY];
    static int values[MANY];
    MPI_Status status;
    start();
    for (int i = 0; i < MANY; i++) values[i] = i;
    if (rank == 0) {
        for (int i = 0; i < MANY; i++) MPI_Issend(&values[i], 1, MPI_INT, 1, 0, WORLD, &requests[i]);
        for (int i = MANY - 1; i >= 0; i--) {
            MPI_Cancel(&requests[i]), MPI_Wait(&requests[i], &status);
            CHECK(ASK(MPI_Test_cancelled, &status));
        }
        for (int i = 0; i < MANY; i++) MPI_Issend(&values[i], 1, MPI_INT, 1, 1, WORLD, &requests[i]);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    } else {
        usleep(NAP);
        for (int i = 0, value; i < MANY; i++) {
            MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
            EQUAL(value, i);
        }
    }
    return finish();
}
