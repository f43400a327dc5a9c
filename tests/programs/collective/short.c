/* Short reductions, which have fast paths. A derived type takes none, and each rank draws its own type for each call.
 */
#include "check.h"

/* The counts are below 2 to the power of this. */
#ifndef BITS
#define BITS 8
#endif

enum { MOST = 1 << BITS, AT_ONCE = 12 };
enum { ALLREDUCE, REDUCE, SCAN, KINDS };

int main(void) {
    static int out[AT_ONCE][MOST], in[AT_ONCE][MOST];
    MPI_Request requests[AT_ONCE];
    MPI_Datatype derived;
    start();
    MPI_Type_contiguous(1, MPI_INT, &derived), MPI_Type_commit(&derived);
    unsigned shared = 1, own = rank;
    for (int round = 0; round < REPEATS(2000); round++) {
        int count = rand_r(&shared) % (1 << rand_r(&shared) % (BITS + 1)),
            calls = 1 + rand_r(&shared) % 3 / 2 * (AT_ONCE - 1);
        int kind = rand_r(&shared) % KINDS, root = rand_r(&shared) % size, terms = kind == SCAN ? rank + 1 : size;
        int is_in_place = rand_r(&shared) % 3 == 0 && (kind != REDUCE || rank == root);
        CONTEXT("round %d", round);
        for (int call = 0; call < calls; call++) {
            MPI_Datatype type = rand_r(&own) % 3 ? MPI_INT : derived;
            for (int i = 0; i < count; i++) in[call][i] = out[call][i] = round + call + i * rank;
            if (rand_r(&own) % 200 == 0) usleep(200);
            requests[call] = MPI_REQUEST_NULL;
            MPI_Request *request = rand_r(&shared) % 3 ? &requests[call] : NULL;
            const void *operand = is_in_place ? MPI_IN_PLACE : out[call];
            if (kind == REDUCE)
                RUN_OR_START(request, Reduce, reduce, operand, in[call], count, type, MPI_SUM, root, WORLD);
            else if (kind == SCAN)
                RUN_OR_START(request, Scan, scan, operand, in[call], count, type, MPI_SUM, WORLD);
            else
                RUN_OR_START(request, Allreduce, allreduce, operand, in[call], count, type, MPI_SUM, WORLD);
        }
        MPI_Waitall(calls, requests, MPI_STATUSES_IGNORE);
        for (int call = 0; call < calls && (kind != REDUCE || rank == root); call++)
            for (int i = 0; i < count; i++) EQUAL(in[call][i], terms * (round + call) + i * terms * (terms - 1) / 2);
    }
    MPI_Type_free(&derived);
    return finish();
}
