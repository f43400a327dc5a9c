/* Messages of all lengths flow one way, then both ways, then to one rank, so that buffers move between the ranks. */
#include "check.h"

enum { BURST = 20, MOST = 200 * KIB };

static const int lengths[] = {8, 40, 41, 2047, 2048, 5000, 32 * KIB, 64 * KIB, 64 * KIB + 1, MOST};
static char out[BURST][MOST], in[BURST][MOST];

static int length(int round, int index) { return lengths[(round + index * (round % 3)) % LENGTH(lengths)]; }

/* Either rank may be MPI_PROC_NULL. */
static void burst(int round, int to, int from) {
    MPI_Request requests[2 * BURST];
    MPI_Status statuses[2 * BURST];
    for (int i = 0; i < BURST; i++) {
        fill(out[i], to == MPI_PROC_NULL ? 0 : length(round, i), round + i + rank);
        MPI_Isend(out[i], length(round, i), MPI_BYTE, to, i, WORLD, &requests[BURST + i]);
        MPI_Irecv(in[i], MOST, MPI_BYTE, from, round % 2 ? i : MPI_ANY_TAG, WORLD, &requests[i]);
    }
    EQUAL(MPI_Waitall(2 * BURST, requests, statuses), MPI_SUCCESS);
    for (int i = 0; i < BURST && from != MPI_PROC_NULL; i++) {
        CONTEXT("round %d, message %d", round, i);
        CHECK(requests[i] == MPI_REQUEST_NULL && statuses[i].MPI_SOURCE == from && statuses[i].MPI_TAG == i);
        EQUAL(ASK(MPI_Get_count, &statuses[i], MPI_BYTE), length(round, i));
        CHECK(is_filled(in[i], length(round, i), round + i + from));
    }
}

int main(void) {
    start();
    for (int round = 0; round < 10 + REPEATS(20); round++) {
        burst(round, next, previous);
        for (int from = 1; from < size; from++)
            burst(round, rank == from ? 0 : MPI_PROC_NULL, rank == 0 ? from : MPI_PROC_NULL);
        burst(round, previous, next);
    }
    return finish();
}
