/* Messages do not overtake each other, whatever their sizes, and a message goes to the earliest receive that fits. */
#include "check.h"

enum { MESSAGES = 300, MOST = 70 * KIB };

static int length(int index) { return (const int[]){4, MOST, 44, 5000, 0, 4, 4}[index % 7]; }

static void order_from_many(void) {
    MPI_Request sends[MESSAGES];
    char *out = zeroed(MOST, 1), *in = zeroed(MOST, 1);
    int *seen = zeroed(size, sizeof(int));
    fill(out, MOST, rank);
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(out, length(i), MPI_BYTE, 0, i, WORLD, &sends[i]);
    for (int i = 0; rank == 0 && i < MESSAGES * size; i++) {
        MPI_Status status;
        MPI_Recv(in, MOST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        EQUAL(status.MPI_TAG, seen[status.MPI_SOURCE]++);
        EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), length(status.MPI_TAG));
        CHECK(is_filled(in, length(status.MPI_TAG), status.MPI_SOURCE));
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    MPI_Barrier(WORLD);
    free(out), free(in), free(seen);
}

static void wildcards_keep_their_turn(void) {
    MPI_Request receives[16];
    int got[16];
    for (int i = 0; i < 16; i++)
        MPI_Irecv(&got[i], 1, MPI_INT, i % 3 ? previous : MPI_ANY_SOURCE, i & 2 ? MPI_ANY_TAG : 7, WORLD, &receives[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 16; i++) MPI_Send(&i, 1, MPI_INT, next, 7, WORLD);
    MPI_Waitall(16, receives, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 16; i++) EQUAL(got[i], i);
}

static void tags_and_communicators_select(void) {
    MPI_Comm other;
    MPI_Request sends[3];
    int *highest, got, values[] = {10, 11, 12};
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_TAG_UB, &highest));
    MPI_Comm_dup(WORLD, &other);
    MPI_Isend(&values[0], 1, MPI_INT, next, 0, WORLD, &sends[0]);
    MPI_Isend(&values[1], 1, MPI_INT, next, *highest, WORLD, &sends[1]);
    MPI_Isend(&values[2], 1, MPI_INT, next, 0, other, &sends[2]);
    for (int i = 2; i >= 0; i--) {
        MPI_Recv(&got, 1, MPI_INT, previous, i == 1 ? *highest : 0, i == 2 ? other : WORLD, MPI_STATUS_IGNORE);
        EQUAL(got, values[i]);
    }
    MPI_Waitall(3, sends, MPI_STATUSES_IGNORE);
    MPI_Comm_free(&other);
}

int main(void) {
    start();
    order_from_many();
    wildcards_keep_their_turn();
    tags_and_communicators_select();
    return finish();
}
