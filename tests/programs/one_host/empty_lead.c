/* A request to send may announce a lead and then find no room for it, at the end of a ring's lap. The lead of an older
 * message must not pass for it. The naps only make that order likely. */
#include "check.h"

enum { ROUNDS = 1000, OLDER = 1032 * KIB, NEWER = 100 * KIB, LAP = 512, NAP = 100, TRUSTED_AFTER = 10 };
enum { OLD, NEW, SHORT };
static char older[OLDER], newer[NEWER];

static void send_short(int count) {
    for (int i = count; i > 0; i--) {
        if (rank == 0) (i % 32 == 1 ? MPI_Ssend : MPI_Send)(NULL, 0, MPI_BYTE, 1, SHORT, WORLD);
        if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, SHORT, WORLD, MPI_STATUS_IGNORE);
    }
}

/* A sender whose leads are taken gives one to each message. */
static void send_expected(void) {
    for (int i = 0; i < TRUSTED_AFTER; i++) {
        if (rank == 0) MPI_Send(newer, NEWER, MPI_BYTE, 1, NEW, WORLD);
        if (rank == 1) MPI_Recv(newer, NEWER, MPI_BYTE, 0, NEW, WORLD, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    MPI_Request requests[2];
    uint64_t state = 1;
    start();
    memset(older, 1, OLDER), memset(newer, 2, NEWER);
    for (int round = 0; round < ROUNDS; round++) {
        CONTEXT("round %d", round);
        send_expected();
        if (rank == 0) MPI_Isend(older, OLDER, MPI_BYTE, 1, OLD, WORLD, &requests[OLD]);
        send_short(LAP + draw_from(&state, LAP));
        if (rank == 0) {
            MPI_Isend(newer, NEWER, MPI_BYTE, 1, NEW, WORLD, &requests[NEW]);
            usleep(NAP);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            continue;
        }
        memset(newer, 0, NEWER);
        MPI_Probe(0, NEW, WORLD, MPI_STATUS_IGNORE);
        usleep(3 * NAP);
        MPI_Recv(newer, NEWER, MPI_BYTE, 0, NEW, WORLD, MPI_STATUS_IGNORE);
        CHECK(newer[0] == 2 && !memcmp(newer, newer + 1, NEWER - 1));
        MPI_Recv(older, OLDER, MPI_BYTE, 0, OLD, WORLD, MPI_STATUS_IGNORE);
    }
    return finish();
}
