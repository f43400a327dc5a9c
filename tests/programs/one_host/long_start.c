/* The start of a long message goes before its receiver has answered. Whenever the receive comes, and whatever its room,
 * each byte arrives once. The naps only make each order likely. */
#include "check.h"

enum { BYTES = 200 * KIB, NAP = 3000, FILLER = 60 * KIB };
enum { POSTED, LATE, PROBED, SENDER_AWAY, AFTER_A_CANCEL, RING_FULL, ORDERS };
static char out[BYTES], in[BYTES + 1], filler[FILLER];

static void send(int order, int seed) {
    MPI_Request request, fillers[4];
    MPI_Status status;
    if (order == POSTED) usleep(NAP);
    if (order == AFTER_A_CANCEL) {
        fill(out, BYTES, seed + 1);
        MPI_Isend(out, BYTES, MPI_BYTE, 1, 1, WORLD, &request);
        MPI_Cancel(&request), MPI_Wait(&request, &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    }
    fill(out, BYTES, seed);
    for (int i = 0; order == RING_FULL && i < 4; i++) MPI_Isend(filler, FILLER, MPI_BYTE, 1, 2, WORLD, &fillers[i]);
    MPI_Isend(out, BYTES, MPI_BYTE, 1, 0, WORLD, &request);
    if (order == SENDER_AWAY) usleep(NAP);
    wait_for(&request);
    if (order == RING_FULL) MPI_Waitall(4, fillers, MPI_STATUSES_IGNORE);
}

static void receive(int order, int room, int seed) {
    memset(in, 0, sizeof in);
    if (order == LATE || order == RING_FULL) usleep(NAP);
    if (order == PROBED) MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE), usleep(NAP);
    for (int i = 0, found; order == PROBED && i < 3; i++) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; order == RING_FULL && i < 4; i++)
        MPI_Recv(filler, FILLER, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE);
    FAILS(MPI_Recv(in, room, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE), room < BYTES ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK(is_filled(in, room, seed) && in[room] == 0);
}

/* A sum in place shows bytes that have come twice. */
static void sum(int late) {
    static int values[BYTES / sizeof(int)];
    MPI_Request request;
    CONTEXT("a sum, rank %d late", late);
    for (int i = 0; i < LENGTH(values); i++) values[i] = i + rank;
    if (rank == late) usleep(NAP);
    MPI_Ireduce(rank == 0 ? MPI_IN_PLACE : values, rank == 0 ? values : NULL, LENGTH(values), MPI_INT, MPI_SUM, 0,
                WORLD, &request);
    if (rank == late) usleep(NAP);
    wait_for(&request);
    for (int i = 0; rank == 0 && i < LENGTH(values); i++) EQUAL(values[i], 2 * i + 1);
}

int main(void) {
    const int rooms[] = {BYTES, 0, 100, 32 * KIB, 32 * KIB + 1, 100 * KIB, BYTES};
    start();
    return_errors();
    for (int order = 0, seed = 0; order < ORDERS; order++) {
        for (int i = 0; i < LENGTH(rooms); i++, seed += 2) {
            CONTEXT("order %d, room for %d", order, rooms[i]);
            MPI_Barrier(WORLD);
            rank == 0 ? send(order, seed) : receive(order, rooms[i], seed);
        }
    }
    sum(0), sum(1);
    return finish();
}
