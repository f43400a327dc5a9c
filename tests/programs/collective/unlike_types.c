/* Ranks may describe the same ints by different types, so nothing may depend on the layout being the same. */
#include "check.h"

static void try_count(int n) {
    /* Odd ranks hold a block as one strided element. */
    int stride = 1 + rank % 2, count = rank % 2 ? 1 : n;
    MPI_Datatype strided, block;
    MPI_Type_vector(n, 1, 2, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, 2 * n * sizeof(int), &block);
    MPI_Type_commit(&block);
    MPI_Datatype type = rank % 2 ? block : MPI_INT;
    int *out = zeroed(2 * n * size, sizeof(int)), *in = zeroed(2 * n * size, sizeof(int));
    for (int i = 0; i < n * size; i++) out[i * stride] = i * size + rank;
    CONTEXT("Blocks of %d.", n);

    MPI_Alltoall(out, count, type, in, count, type, WORLD);
    for (int i = 0; i < n * size; i++) EQUAL(in[i * stride], (rank * n + i % n) * size + i / n);
    MPI_Allgather(out, count, type, in, count, type, WORLD);
    for (int i = 0; i < n * size; i++) EQUAL(in[i * stride], i % n * size + i / n);
    for (int root = 0; root < 2; root++) {
        MPI_Scatter(out, count, type, in, count, type, root, WORLD);
        for (int i = 0; i < n; i++) EQUAL(in[i * stride], (rank * n + i) * size + root);
        MPI_Bcast(in, count, type, root, WORLD);
        for (int i = 0; i < n; i++) EQUAL(in[i * stride], (root * n + i) * size + root);
        MPI_Gather(out, count, type, in, count, type, root, WORLD);
        for (int i = 0; rank == root && i < n * size; i++) EQUAL(in[i * stride], i % n * size + i / n);
    }
    for (int i = 0; stride == 2 && i < n * size; i++) EQUAL(in[2 * i + 1], 0);
    MPI_Type_free(&strided);
    MPI_Type_free(&block);
    free(out);
    free(in);
}

int main(void) {
    start();
    for (int n = 1; n < 300000; n *= 12) try_count(n);
    return finish();
}
