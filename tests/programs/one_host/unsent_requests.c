/* A send that has found no room for its request to send, and then ends in another way, leaves no trace. The naps only
 * make it likely that the ring fills. */
#include "check.h"

enum { MANY = 10000, NAP = 100000, HOARD = 600, HOARDED = 64 * KIB };
enum { UNWANTED, WANTED, FILLER, MARKER };
static MPI_Request requests[MANY];
static int values[MANY];

static void receive_values(void) {
    for (int i = 0, value; i < MANY; i++) {
        MPI_Recv(&value, 1, MPI_INT, 0, WANTED, WORLD, MPI_STATUS_IGNORE);
        EQUAL(value, i);
    }
}

/* These use each claim again. */
static void synchronous_sends(void) {
    if (rank == 1) usleep(NAP), receive_values();
    for (int i = 0; rank == 0 && i < MANY; i++) MPI_Issend(&values[i], 1, MPI_INT, 1, WANTED, WORLD, &requests[i]);
    if (rank == 0) MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static void cancelled(void) {
    MPI_Status status;
    for (int i = 0; rank == 0 && i < MANY; i++) MPI_Issend(&values[i], 1, MPI_INT, 1, UNWANTED, WORLD, &requests[i]);
    for (int i = MANY - 1; rank == 0 && i >= 0; i--) {
        MPI_Cancel(&requests[i]), MPI_Wait(&requests[i], &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    }
}

/* The receiver has too much unexpected data when the sends begin, and no longer when there is room. */
static void eager_after_all(void) {
    static char filler[HOARDED];
    static MPI_Request fillers[HOARD];
    if (rank == 0) {
        for (int i = 0; i < HOARD; i++) MPI_Isend(filler, HOARDED, MPI_BYTE, 1, FILLER, WORLD, &fillers[i]);
        MPI_Ssend(NULL, 0, MPI_BYTE, 1, MARKER, WORLD);
        for (int i = 0; i < MANY; i++) MPI_Isend(&values[i], 1, MPI_INT, 1, WANTED, WORLD, &requests[i]);
        usleep(3 * NAP);
        MPI_Waitall(HOARD, fillers, MPI_STATUSES_IGNORE), MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, MARKER, WORLD, MPI_STATUS_IGNORE);
        usleep(NAP);
        for (int i = 0; i < HOARD; i++) MPI_Recv(filler, HOARDED, MPI_BYTE, 0, FILLER, WORLD, MPI_STATUS_IGNORE);
        receive_values();
    }
}

int main(void) {
    start();
    for (int i = 0; i < MANY; i++) values[i] = i;
    cancelled(), synchronous_sends();
    eager_after_all(), synchronous_sends();
    return finish();
}
