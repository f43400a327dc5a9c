/* A user's operation may query its datatype, though the program has freed that since it started the reduction. */
#include "check.h"

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    int ints = *count * ASK(MPI_Type_size, *type) / sizeof(int);
    for (int i = 0; i < ints; i++) ((int *)inout)[i] += ((int *)in)[i];
}

int main(void) {
    MPI_Datatype pair;
    MPI_Op sum;
    MPI_Request request;
    int mine[2] = {1, 2}, all[2];
    start();
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(add, 1, &sum);
    /* Each rank starts only when the one before it has freed its type. */
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(mine, all, 1, pair, sum, WORLD, &request);
    MPI_Type_free(&pair);
    if (next > 0) MPI_Send(NULL, 0, MPI_INT, next, 0, WORLD);
    wait_for(&request);
    CHECK(all[0] == size && all[1] == 2 * size);
    MPI_Op_free(&sum);
    return finish();
}
