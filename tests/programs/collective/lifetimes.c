/* A collective keeps what it needs alive, and persistent ones may start in a different order on each rank. */
#include "check.h"

enum { LONG = 50000 };
static int values[2][LONG];

static void add_pairs(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)type;
    MPI_Reduce_local(in, inout, 2 * *count, MPI_INT, MPI_SUM);
}

static void objects_are_freed_first(int count, int persistent) {
    MPI_Comm comm;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Barrier(comm);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(add_pairs, 1, &op);
    for (int i = 0; i < count; i++) values[0][i] = i;
    if (persistent)
        MPI_Allreduce_init(MPI_IN_PLACE, values[0], count / 2, pair, op, comm, MPI_INFO_NULL, &request);
    else
        MPI_Iallreduce(MPI_IN_PLACE, values[0], count / 2, pair, op, comm, &request);
    MPI_Op_free(&op);
    MPI_Type_free(&pair);
    MPI_Comm_free(&comm);

    /* A new communicator must not take over the context or the shared area of the old one. */
    MPI_Comm_dup(WORLD, &comm);
    if (persistent) MPI_Start(&request);
    int highest = rank;
    MPI_Allreduce(MPI_IN_PLACE, &highest, 1, MPI_INT, MPI_MAX, comm);
    EQUAL(highest, size - 1);
    wait_for(&request);
    for (int i = 0; i < count; i++) EQUAL(values[0][i], i * size);
    if (persistent) MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

static void starts_in_any_order(int count) {
    MPI_Request requests[2];
    MPI_Allreduce_init(MPI_IN_PLACE, values[0], count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Allreduce_init(MPI_IN_PLACE, values[1], count, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < count; i++) values[0][i] = i, values[1][i] = -rank - round;
        for (int i = 0; i < 2; i++) MPI_Start(&requests[(i + rank + round) % 2]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < count; i++) CHECK(values[0][i] == i * size && values[1][i] == -round);
    }
    for (int i = 0; i < 2; i++) MPI_Request_free(&requests[i]);
}

int main(void) {
    start();
    for (int count = 2; count <= LONG; count *= 150) {
        CONTEXT("%d ints.", count);
        objects_are_freed_first(count, 0);
        objects_are_freed_first(count, 1);
        starts_in_any_order(count);
    }
    return finish();
}
