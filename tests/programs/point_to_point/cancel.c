/* A cancelled operation has no effect, and one that cannot be cancelled completes: never both, never neither. */
#include "check.h"

enum { MANY = REPEATS(20000), RACES = REPEATS(500) };
static char out[MIB], in[MIB];

static int cancel(MPI_Request *request) {
    MPI_Status status;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    return ASK(MPI_Test_cancelled, &status);
}

/* Receives up to a marker, which no message can overtake, and counts what came before it. */
static int drain(int bytes) {
    MPI_Request marker;
    MPI_Status status;
    int count = -1;
    MPI_Barrier(WORLD);
    MPI_Isend(NULL, 0, MPI_BYTE, next, 1, WORLD, &marker);
    for (status.MPI_TAG = 0; status.MPI_TAG != 1; count++)
        MPI_Recv(in, bytes, MPI_BYTE, previous, MPI_ANY_TAG, WORLD, &status);
    wait_for(&marker);
    MPI_Barrier(WORLD);
    return count;
}

static int from_previous(int value) {
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 2, previous, 2, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static void unmatched(int bytes) {
    MPI_Request request;
    CONTEXT("%d bytes", bytes);
    MPI_Irecv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request);
    CHECK(cancel(&request));
    MPI_Barrier(WORLD);
    MPI_Issend(out, bytes, MPI_BYTE, next, 0, WORLD, &request);
    MPI_Probe(previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    CHECK(cancel(&request));
    EQUAL(drain(bytes), 0);

    MPI_Isend(out, bytes, MPI_BYTE, next, 0, WORLD, &request);
    int delivered = from_previous(!cancel(&request));
    EQUAL(drain(bytes), delivered);
}

/* The next communicator takes the place of the one that the message waits in. */
static void after_its_communicator(void) {
    MPI_Comm comm;
    MPI_Request request;
    CONTEXT("a freed communicator");
    MPI_Comm_dup(WORLD, &comm);
    MPI_Issend(out, 4, MPI_BYTE, next, 0, comm, &request);
    MPI_Probe(previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);
    CHECK(cancel(&request));
    MPI_Comm_free(&comm);
}

static void many_synchronous_sends(void) {
    static MPI_Request requests[MANY];
    CONTEXT("%d synchronous sends", MANY);
    for (int i = 0; i < MANY; i++) MPI_Issend(out, 4, MPI_BYTE, next, 10 + i, WORLD, &requests[i]);
    MPI_Probe(previous, 10 + MANY - 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    for (int i = MANY - 1; i >= 0; i--) CHECK(cancel(&requests[i]));
    EQUAL(drain(4), 0);
}

static void race_with_the_receiver(int bytes) {
    CONTEXT("a race of %d bytes", bytes);
    for (int round = 0; round < RACES; round++) {
        MPI_Request send, receive;
        MPI_Issend(out, bytes, MPI_BYTE, next, 0, WORLD, &send);
        MPI_Irecv(in, bytes, MPI_BYTE, previous, 0, WORLD, &receive);
        for (int i = 0, done; i < round % 5; i++) MPI_Request_get_status(receive, &done, MPI_STATUS_IGNORE);
        int delivered = from_previous(!cancel(&send));
        EQUAL(!cancel(&receive), delivered);
        MPI_Barrier(WORLD);
    }
    EQUAL(drain(bytes), 0);
}

int main(void) {
    start();
    for (int bytes = 4; bytes <= MIB; bytes *= 8) unmatched(bytes);
    after_its_communicator();
    many_synchronous_sends();
    race_with_the_receiver(8);
    race_with_the_receiver(70 * KIB);
    return finish();
}
