/* A probe leaves its message, a matched probe takes it, and MPI_PROC_NULL answers at once. */
#include "check.h"

static char out[2][MIB], in[MIB];

static void matched(int bytes) {
    MPI_Request sends[2], receive;
    MPI_Message first, second;
    MPI_Status status;
    int found = 0;
    for (int i = 0; i < 2; i++) {
        fill(out[i], bytes, rank + i);
        MPI_Isend(out[i], bytes, MPI_BYTE, next, 5, WORLD, &sends[i]);
    }
    while (!found) MPI_Iprobe(MPI_ANY_SOURCE, 5, WORLD, &found, &status);
    EQUAL(status.MPI_SOURCE, previous);
    MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &first, &status);
    EQUAL(status.MPI_TAG, 5);
    EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
    for (found = 0; !found;) MPI_Improbe(previous, 5, WORLD, &found, &second, MPI_STATUS_IGNORE);
    MPI_Iprobe(previous, 5, WORLD, &found, &status);
    CHECK(!found);

    C(MPI_Imrecv)(in, bytes, MPI_BYTE, &second, &receive);
    wait_for(&receive);
    CHECK(is_filled(in, bytes, previous + 1));
    C(MPI_Mrecv)(in, bytes, MPI_BYTE, &first, &status);
    CHECK(is_filled(in, bytes, previous));
    CHECK(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
    MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
}

static void check_from_nobody(MPI_Status *status) {
    EQUAL(status->MPI_SOURCE, MPI_PROC_NULL);
    EQUAL(status->MPI_TAG, MPI_ANY_TAG);
    EQUAL(ASK(MPI_Get_count, status, MPI_INT), 0);
    memset(status, 1, sizeof *status);
}

static void nobody(void) {
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    MPI_Ssend(out, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
    check_from_nobody(&status);
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    MPI_Wait(&request, &status);
    check_from_nobody(&status);
    MPI_Probe(MPI_PROC_NULL, 0, WORLD, &status);
    check_from_nobody(&status);
    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(in, 1, MPI_INT, &message, &status);
    check_from_nobody(&status);
}

int main(void) {
    start();
    for (int bytes = 4; bytes <= MIB; bytes *= 8) matched(bytes);
    nobody();
    return finish();
}
