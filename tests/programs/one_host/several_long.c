/* Two ranks exchange several long messages at once, so that whole leads, short ones and chunks in either order share a
 * ring. A rank may leave in the middle, so that the other fetches what lies between the lead and the last chunks. The
 * naps only make each order likely. */
#include "check.h"

enum { ROUNDS = 120, MOST = 5, LONGEST = 2500 * KIB, NAP = 500 };
static char out[MOST][LONGEST], in[MOST][LONGEST + 1];

/* Both ranks draw the same numbers. */
static int draw(int below) {
    static uint64_t state = 1;
    return draw_from(&state, below);
}

static void leave_after_tests(MPI_Request request, int tests) {
    for (int i = 0; i < tests; i++) MPI_Request_get_status(request, &(int){0}, MPI_STATUS_IGNORE);
    usleep(NAP);
}

static void exchange(int round) {
    MPI_Request sends[MOST], receives[MOST];
    int bytes[MOST], rooms[MOST], count = 1 + draw(MOST), late = draw(16), away = draw(3), tests = draw(40);
    for (int i = 0; i < count; i++) {
        bytes[i] = 64 * KIB + 1 + draw(draw(3) ? 700 * KIB : LONGEST - 64 * KIB);
        rooms[i] = draw(8) ? bytes[i] : draw(bytes[i]);
        fill(out[i], bytes[i], 2 * (round * MOST + i) + rank);
        memset(in[i], 0, bytes[i] + 1);
    }
    for (int i = 0; rank != late && i < count; i++) MPI_Irecv(in[i], rooms[i], MPI_BYTE, next, 0, WORLD, &receives[i]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < count; i++) MPI_Isend(out[i], bytes[i], MPI_BYTE, next, 0, WORLD, &sends[i]);
    if (rank == away || rank == late) leave_after_tests(sends[0], tests);
    for (int i = 0; rank == late && i < count; i++) MPI_Irecv(in[i], rooms[i], MPI_BYTE, next, 0, WORLD, &receives[i]);
    for (int i = count - 1; i >= 0; i--) {
        CONTEXT("round %d, message %d of %d bytes into %d", round, i, bytes[i], rooms[i]);
        if (round % 2) wait_for(&sends[i]), memset(out[i], 0, bytes[i]);
        FAILS(MPI_Wait(&receives[i], MPI_STATUS_IGNORE), rooms[i] < bytes[i] ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
        CHECK(is_filled(in[i], rooms[i], 2 * (round * MOST + i) + next) && in[i][rooms[i]] == 0);
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
}

/* A sum in place shows bytes that have come twice. */
static void sum(int tests) {
    static int values[LONGEST];
    MPI_Request request;
    CONTEXT("a sum whose sender leaves after %d tests", tests);
    for (int i = 0; i < LONGEST; i++) values[i] = i + rank;
    MPI_Barrier(WORLD);
    MPI_Ireduce(rank == 0 ? MPI_IN_PLACE : values, rank == 0 ? values : NULL, LONGEST, MPI_INT, MPI_SUM, 0, WORLD,
                &request);
    if (rank == 1) leave_after_tests(request, tests);
    wait_for(&request);
    for (int i = 0; rank == 0 && i < LONGEST; i++) EQUAL(values[i], 2 * i + 1);
}

int main(void) {
    start();
    return_errors();
    for (int round = 0; round < ROUNDS; round++) exchange(round);
    for (int tests = 1; tests < 300; tests *= 2) sum(tests);
    return finish();
}
