/* More communicators and persistent collectives than shared memory serves, as they come and go. A sum has the same bits
 * in every call and form, whichever way it takes. */
#include "check.h"

enum { COMMUNICATORS = 70, CALLS = 6, COUNT = 700, PLANS = 24 };
static double in[COUNT], out[COUNT], first[COUNT];

static void sum_alike(MPI_Comm comm, int call) {
    MPI_Request request = MPI_REQUEST_NULL;
    memset(out, 0, sizeof out);
    if (call % 2) MPI_Iallreduce(in, out, COUNT, MPI_DOUBLE, MPI_SUM, comm, &request);
    if (call % 2 == 0) MPI_Allreduce(in, out, COUNT, MPI_DOUBLE, MPI_SUM, comm);
    wait_for(&request);
    CHECK(memcmp(out, first, sizeof out) == 0);
    MPI_Reduce(in, out, COUNT, MPI_DOUBLE, MPI_SUM, call % size, comm);
    CHECK(memcmp(out, first, sizeof out) == 0);
}

/* Each rank starts them in an order of its own. */
static void start_in_any_order(void) {
    MPI_Request requests[PLANS];
    int values[PLANS];
    for (int i = 0; i < PLANS; i++) {
        if (i % 2)
            MPI_Bcast_init(&values[i], 1, MPI_INT, i % size, WORLD, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Allreduce_init(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[i]);
    }
    for (int round = 0; round < 12; round++) {
        for (int i = 0; i < PLANS; i++) values[i] = round + 100 * i + rank;
        for (int i = 0; i < PLANS; i++) MPI_Start(&requests[(i + 7 * rank) % PLANS]);
        MPI_Waitall(PLANS, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < PLANS; i++) EQUAL(values[i], round + 100 * i + (i % 2 ? i % size : size - 1));
    }
    for (int i = 0; i < PLANS; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    MPI_Comm comms[COMMUNICATORS];
    start();
    for (int i = 0; i < COUNT; i++) in[i] = 1.0 / (1 + pattern(i, rank));
    MPI_Allreduce(in, first, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < COMMUNICATORS; i++) {
            MPI_Comm_dup(WORLD, &comms[i]);
            for (int call = 0; call < 2 * CALLS; call++) sum_alike(comms[i], call);
        }
        for (int i = 0; i < COMMUNICATORS; i++) {
            /* The root frees it before the others have read. */
            int value = rank == i % size ? i : -1;
            MPI_Bcast(&value, 1, MPI_INT, i % size, comms[i]);
            MPI_Comm_free(&comms[i]);
            EQUAL(value, i);
        }
        start_in_any_order();
    }
    return finish();
}
