/* Grids and graphs, on seven ranks. */
#include "check.h"

#define SAME(got, ...) EQUAL(memcmp(got, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})), 0)

static void dimensions(void) {
    int square[2] = {0}, cube[3] = {0}, fixed[3] = {0, 3, 0};
    MPI_Dims_create(72, 2, square);
    SAME(square, 9, 8);
    MPI_Dims_create(432, 3, cube);
    SAME(cube, 9, 8, 6);
    MPI_Dims_create(6, 3, fixed);
    SAME(fixed, 2, 3, 1);
    FAILS(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
}

static void grid(void) {
    MPI_Comm first, comm, row;
    int shape[2] = {2, 3}, wraps[2] = {0, 1}, place[2], from;
    EQUAL(ASK(MPI_Cart_map, WORLD, 2, shape, wraps), rank < 6 ? rank : MPI_UNDEFINED);
    MPI_Cart_create(WORLD, 2, shape, wraps, 0, &first);
    EQUAL(first == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;
    MPI_Comm_dup(first, &comm);
    MPI_Comm_free(&first);
    CHECK(ASK(MPI_Topo_test, comm) == MPI_CART && ASK(MPI_Cartdim_get, comm) == 2);
    MPI_Cart_coords(comm, 5, 2, place);
    SAME(place, 1, 2);
    EQUAL(ASK(MPI_Cart_rank, comm, (int[]){1, -1}), 5);
    EQUAL(ASK(MPI_Cart_shift, comm, 0, 1, &from), rank < 3 ? rank + 3 : MPI_PROC_NULL);
    EQUAL(from, rank < 3 ? MPI_PROC_NULL : rank - 3);
    EQUAL(ASK(MPI_Cart_shift, comm, 1, -4, &from), rank / 3 * 3 + (rank + 2) % 3);
    MPI_Cart_sub(comm, (int[]){0, 1}, &row);
    MPI_Cart_get(row, 1, shape, wraps, place);
    CHECK(shape[0] == 3 && wraps[0] && place[0] == rank % 3);
    EQUAL(ASK(MPI_Comm_size, row), 3);
    MPI_Comm_free(&row);
    MPI_Comm_free(&comm);
}

static void graph(void) {
    MPI_Comm comm;
    int nodes, ends[3], edges[4], got[2];
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &comm);
    EQUAL(comm == MPI_COMM_NULL, rank >= 3);
    if (rank >= 3) return;
    CHECK(ASK(MPI_Topo_test, comm) == MPI_GRAPH && ASK(MPI_Graphdims_get, comm, &nodes) == 4 && nodes == 3);
    MPI_Graph_get(comm, 3, 4, ends, edges);
    SAME(ends, 2, 3, 4);
    SAME(edges, 2, 1, 0, 0);
    EQUAL(ASK(MPI_Graph_neighbors_count, comm, 0), 2);
    MPI_Graph_neighbors(comm, 0, 2, got);
    SAME(got, 2, 1);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    rank ? SAME(got, 0) : SAME(got, 2, 1);
    MPI_Comm_free(&comm);
}

/* Each rank declares an edge that is not its own. */
static void distributed_graph(void) {
    MPI_Comm comm;
    int ins, outs, from, to, from_weight, to_weight, target = (next + 1) % size;
    MPI_Dist_graph_create(WORLD, 1, &next, (int[]){1}, &target, (int[]){10 + next}, MPI_INFO_NULL, 0, &comm);
    EQUAL(ASK(MPI_Topo_test, comm), MPI_DIST_GRAPH);
    CHECK(ASK(MPI_Dist_graph_neighbors_count, comm, &ins, &outs) && ins == 1 && outs == 1);
    MPI_Dist_graph_neighbors(comm, 1, &from, &from_weight, 1, &to, &to_weight);
    CHECK(from == previous && to == next && from_weight == 10 + previous && to_weight == 10 + rank);
    MPI_Comm_free(&comm);
}

int main(void) {
    start();
    return_errors();
    EQUAL(ASK(MPI_Topo_test, WORLD), MPI_UNDEFINED);
    dimensions();
    grid();
    graph();
    distributed_graph();
    return finish();
}
