/* Neighbourhood collectives on a line and on rings. On one or two ranks, both neighbours are the same rank. */
#include "forms.h"

/* Block k comes from sources[k], which sends it as its block blocks[k]. */
static void exchange(MPI_Comm comm, const int sources[2], const int blocks[2], int n) {
    int *out = zeroed(2 * n, sizeof(int)), *in = zeroed(2 * n, sizeof(int));
    count_t counts[] = {n, n};
    disp_t forwards[] = {0, n}, backwards[] = {n, 0};
    MPI_Aint out_bytes[] = {0, n * sizeof(int)}, in_bytes[] = {n * sizeof(int), 0};
    MPI_Datatype types[] = {MPI_INT, MPI_INT};
    for (int k = 0; k < 2; k++) write_block(out + k * n, n, 0, rank, k);
    wipe(in, 2 * n);
    for (form = 0; form < FORMS; form++)
        for (int way = 0; way < 5; way++) {
            CONTEXT("Way %d, form %d, count %d.", way, form, n);
            if (way == 0) COLLECTIVE(Neighbor_allgather, neighbor_allgather, out, n, MPI_INT, in, n, MPI_INT, comm);
            if (way == 1)
                COLLECTIVE(Neighbor_allgatherv, neighbor_allgatherv, out, n, MPI_INT, in, counts, backwards, MPI_INT,
                           comm);
            if (way == 2) COLLECTIVE(Neighbor_alltoall, neighbor_alltoall, out, n, MPI_INT, in, n, MPI_INT, comm);
            if (way == 3)
                COLLECTIVE(Neighbor_alltoallv, neighbor_alltoallv, out, counts, forwards, MPI_INT, in, counts,
                           backwards, MPI_INT, comm);
            if (way == 4)
                COLLECTIVE(Neighbor_alltoallw, neighbor_alltoallw, out, counts, out_bytes, types, in, counts, in_bytes,
                           types, comm);
            const disp_t *places = way == 0 || way == 2 ? forwards : backwards;
            for (int k = 0; k < 2; k++)
                if (sources[k] != MPI_PROC_NULL) take_block(in + places[k], n, 0, sources[k], way < 2 ? 0 : blocks[k]);
            for (int i = 0; i < 2 * n; i++) EQUAL(in[i], UNTOUCHED);
        }
    free(out);
    free(in);
}

int main(void) {
    MPI_Comm comm;
    start();
    for (int n = 1; n < 30000; n *= 150) {
        for (int wraps = 0; wraps < 2; wraps++) {
            int sources[] = {wraps || rank ? previous : MPI_PROC_NULL, wraps || next ? next : MPI_PROC_NULL};
            MPI_Cart_create(WORLD, 1, &size, &wraps, 0, &comm);
            exchange(comm, sources, (int[]){1, 0}, n);
            MPI_Comm_free(&comm);
        }
        int sources[] = {previous, previous}, targets[] = {next, next}, weights[] = {1, 1};
        MPI_Dist_graph_create_adjacent(WORLD, 2, sources, weights, 2, targets, weights, MPI_INFO_NULL, 0, &comm);
        exchange(comm, sources, (int[]){0, 1}, n);
        MPI_Comm_free(&comm);
    }
    MPI_Comm lonely = MPI_COMM_NULL;
    MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, &(int){0}, 0, NULL, &(int){0}, MPI_INFO_NULL, 0, &lonely);
    EQUAL(MPI_Neighbor_allgather(NULL, 1, MPI_INT, NULL, 1, MPI_INT, lonely), MPI_SUCCESS);
    MPI_Comm_free(&lonely);
    return finish();
}
