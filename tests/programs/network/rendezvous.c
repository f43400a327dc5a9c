/* Long messages that meet an early receive or a late one, a short buffer or a scattered one, a cancel, or no receive at
 * all. The lengths lie on both sides of each length of a head. */
#include "check.h"

enum { LONGEST = 17 * MIB, GUARD = 0x5a, UNMATCHED = 40, LONG = 300 * KIB };
static unsigned char out[LONGEST], in[LONGEST + 1];

/* Rank 0 sends `bytes` to a receive of `count` values, which is posted before the send or after its RTS has come. */
static int transfer(int bytes, int count, MPI_Datatype type, int is_late) {
    MPI_Request request;
    if (rank == 1 && !is_late) MPI_Irecv(in, count, type, 0, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, 1, 0, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 1 && is_late) MPI_Irecv(in, count, type, 0, 0, WORLD, &request);
    return class_of(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void into_room(int bytes, int room, int is_late) {
    CONTEXT("%d bytes into %d, late %d", bytes, room, is_late);
    int wanted = room < bytes ? room : bytes;
    memset(in, GUARD, wanted + 1);
    EQUAL(transfer(bytes, room, MPI_BYTE, is_late), rank == 1 && room < bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    CHECK(rank == 0 || (!memcmp(in, out, wanted) && in[wanted] == GUARD));
}

static void into_halves(int bytes, int is_late) {
    CONTEXT("%d bytes into two blocks, late %d", bytes, is_late);
    int half = bytes / 2;
    MPI_Datatype halves;
    MPI_Type_vector(2, half, half + 1, MPI_BYTE, &halves);
    MPI_Type_commit(&halves);
    memset(in, GUARD, bytes + 1);
    EQUAL(transfer(bytes, 1, halves, is_late), MPI_SUCCESS);
    CHECK(rank == 0 || (!memcmp(in, out, half) && in[half] == GUARD && !memcmp(in + half + 1, out + half, half)));
    MPI_Type_free(&halves);
}

/* No later receive may get the bytes of a message that has been taken back. */
static void cancel(int bytes, MPI_Comm comm) {
    CONTEXT("%d bytes cancelled", bytes);
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) MPI_Isend(out + 1, bytes - 1, MPI_BYTE, 1, 0, comm, &request);
    MPI_Barrier(WORLD);
    if (comm != WORLD) MPI_Comm_free(&comm);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    }
    into_room(bytes, bytes, 1);
}

/* More wait than may have heads, and the last is received first. */
static void in_reverse(void) {
    MPI_Request requests[UNMATCHED];
    for (int i = 0; rank == 0 && i < UNMATCHED; i++) MPI_Isend(out + i, LONG, MPI_BYTE, 1, i, WORLD, &requests[i]);
    if (rank == 0) MPI_Waitall(UNMATCHED, requests, MPI_STATUSES_IGNORE);
    for (int i = UNMATCHED - 1; rank == 1 && i >= 0; i--) {
        CONTEXT("message %d of those that wait", i);
        int room = i % 3 ? LONG : i % 2 * KIB;
        FAILS(MPI_Recv(in, room, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE), i % 3 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        CHECK(!memcmp(in, out + i, room));
    }
}

static void while_the_sender_computes(int bytes) {
    CONTEXT("%d bytes from a sender that is away", bytes);
    MPI_Request request;
    memset(in, GUARD, bytes);
    if (rank == 0) MPI_Isend(out, bytes, MPI_BYTE, 1, 0, WORLD, &request), usleep(30000);
    if (rank == 1) MPI_Irecv(in, bytes, MPI_BYTE, 0, 0, WORLD, &request);
    wait_for(&request);
    CHECK(rank == 0 || !memcmp(in, out, bytes));
}

/* Data is combined as it comes. */
static void reduce(int bytes) {
    CONTEXT("%d bytes reduced", bytes);
    memset(in, 0, bytes);
    if (rank == 0) memcpy(in, out, bytes);
    MPI_Allreduce(MPI_IN_PLACE, in, bytes, MPI_UNSIGNED_CHAR, MPI_BXOR, WORLD);
    CHECK(!memcmp(in, out, bytes));
}

int main(void) {
    const int lengths[] = {64 * KIB + 2, 256 * KIB, 256 * KIB + 2, 2 * MIB, LONGEST};
    start();
    return_errors();
    fill(out, LONGEST, 1);
    for (int i = 0; i < LENGTH(lengths); i++) {
        int bytes = lengths[i];
        for (int is_late = 0; is_late < 2; is_late++) {
            const int rooms[] = {LONGEST, bytes - 1, KIB, 0};
            for (int j = 0; j < LENGTH(rooms); j++) into_room(bytes, rooms[j], is_late);
            into_halves(bytes, is_late);
        }
        cancel(bytes, WORLD);
        while_the_sender_computes(bytes);
        reduce(bytes);
    }
    MPI_Comm doomed;
    MPI_Comm_dup(WORLD, &doomed);
    cancel(LONG, doomed);
    in_reverse();

    /* Two messages are under way at the end, and only the first has a receive. */
    MPI_Request request;
    memset(in, GUARD, LONGEST);
    for (int tag = 0; tag < 2 - rank; tag++) {
        if (rank == 0) MPI_Isend(out, LONGEST, MPI_BYTE, 1, tag, WORLD, &request);
        if (rank == 1) MPI_Irecv(in, LONGEST, MPI_BYTE, 0, tag, WORLD, &request);
        MPI_Request_free(&request);
    }
    finish();
    CHECK(rank == 0 || !memcmp(in, out, LONGEST));
}
