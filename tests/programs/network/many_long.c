/* More long messages at once than a wire has room to read, with short ones between them. */
#include "check.h"

enum { MESSAGES = 400, LONG = 70 * KIB, LONGEST = 3 * MIB + 5 };
static char out[LONGEST];

static int length(int i) { return i % 100 ? LONG : LONGEST; }

int main(void) {
    MPI_Request requests[2 * MESSAGES];
    char *in[MESSAGES];
    start();
    fill(out, LONGEST, rank);
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(out, length(i), MPI_BYTE, next, 1, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < MESSAGES; i++) {
        in[i] = zeroed(length(i), 1);
        MPI_Irecv(in[i], length(i), MPI_BYTE, previous, 1, WORLD, &requests[MESSAGES + i]);
    }
    for (int i = 0; i < 100; i++) pass_round(8);
    EQUAL(MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    for (int i = 0; i < MESSAGES; i++) {
        CHECK(is_filled(in[i], length(i), previous));
        free(in[i]);
    }
    return finish();
}
