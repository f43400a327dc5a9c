/* Collectives in flight together, restarted, and among messages; and sums that repeat bit for bit. */
#include "check.h"

enum { IN_FLIGHT = 40, LONG = 30000 };

static void many_in_flight(void) {
    MPI_Request requests[IN_FLIGHT], wildcard;
    int values[IN_FLIGHT], stray = -1;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &wildcard);
    for (int i = 0; i < IN_FLIGHT; i++) {
        values[i] = rank + i;
        if (i % 2)
            MPI_Ibcast(&values[i], 1, MPI_INT, i % size, WORLD, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
        if (i % 8 == 0) MPI_Barrier(WORLD);
    }
    for (int i = 0; i < IN_FLIGHT; i++) wait_for(&requests[rank % 2 ? i : IN_FLIGHT - 1 - i]);
    for (int i = 0; i < IN_FLIGHT; i++) EQUAL(values[i], i + (i % 2 ? i % size : size - 1));
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    wait_for(&wildcard);
    EQUAL(stray, previous);
}

/* Rank 0 waits for a message that is sent only after the collective, so its wait must drive that. */
static void progress_from_other_calls(void) {
    MPI_Request request;
    static int values[LONG];
    values[LONG - 1] = 1;
    MPI_Iallreduce(MPI_IN_PLACE, values, LONG, MPI_INT, MPI_SUM, WORLD, &request);
    if (rank == 0 && size > 1) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    wait_for(&request);
    if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    EQUAL(values[LONG - 1], size);
}

static void restarts(void) {
    MPI_Request requests[3];
    int mine, sum, shared, *all = zeroed(size, sizeof(int));
    MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Bcast_init(&shared, 1, MPI_INT, size - 1, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Allgather_init(&mine, 1, MPI_INT, all, 1, MPI_INT, WORLD, MPI_INFO_NULL, &requests[2]);
    for (int round = 0; round < 50; round++) {
        mine = shared = rank + round;
        MPI_Startall(3, requests);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        EQUAL(sum, size * round + size * (size - 1) / 2);
        EQUAL(shared, size - 1 + round);
        for (int i = 0; i < size; i++) EQUAL(all[i], i + round);
    }
    for (int i = 0; i < 3; i++) MPI_Request_free(&requests[i]);
    free(all);
}

static void sums_repeat(int count) {
    static double mine[LONG], first[LONG], again[LONG];
    for (int i = 0; i < count; i++) mine[i] = (rank % 2 ? -1e9 : 1) / (1 + pattern(i, rank));
    MPI_Allreduce(mine, first, count, MPI_DOUBLE, MPI_SUM, WORLD);
    MPI_Bcast(first, count, MPI_DOUBLE, 0, WORLD);
    for (int late = 0; late < size; late++) {
        if (rank == late) usleep(1000);
        MPI_Allreduce(mine, again, count, MPI_DOUBLE, MPI_SUM, WORLD);
        EQUAL(memcmp(first, again, count * sizeof(double)), 0);
    }
}

int main(void) {
    start();
    many_in_flight();
    progress_from_other_calls();
    restarts();
    for (int count = 3; count <= LONG; count *= 10) sums_repeat(count);
    return finish();
}
