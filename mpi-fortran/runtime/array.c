// Arrays whose elements differ between C and Fortran, and their lengths.
#include "binding.h"

#define C_ARRAY(type, kind, null)                                                                                      \
    MPI_##type *c_##type##_array(struct call *call, const int *handles, MPI_Count count) {                             \
        MPI_##type *array = scratch(call, count, sizeof *array);                                                       \
        for (MPI_Count i = 0; array && i < count; i++) array[i] = handles ? PMPI_##kind##_fromint(handles[i]) : null;  \
        return array;                                                                                                  \
    }
C_ARRAY(Datatype, Type, MPI_DATATYPE_NULL)
C_ARRAY(Info, Info, MPI_INFO_NULL)
C_ARRAY(Request, Request, MPI_REQUEST_NULL)

void store_Datatype_array(int *handles, const MPI_Datatype *array, MPI_Count count) {
    for (MPI_Count i = 0; array && i < count; i++) handles[i] = PMPI_Type_toint(array[i]);
}

void store_Request_array(int *handles, const MPI_Request *array, MPI_Count count) {
    for (MPI_Count i = 0; array && i < count; i++) handles[i] = PMPI_Request_toint(array[i]);
}

MPI_Aint *c_addresses(struct call *call, const int *addresses, int count) {
    MPI_Aint *array = scratch(call, count, sizeof *array);
    for (int i = 0; array && i < count; i++) array[i] = addresses[i];
    return array;
}

void count_from_one(int *positions, int count) {
    for (int i = 0; i < count; i++) positions[i] += positions[i] >= 0;
}

// The functions below leave the null communicator, or one with no topology, for the call itself to report.

int neighbor_count(int handle, enum direction direction) {
    MPI_Comm comm = PMPI_Comm_fromint(handle);
    int topology = MPI_UNDEFINED, inward = 0, outward = 0, other;
    if (comm != MPI_COMM_NULL) PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &inward);
        return 2 * inward;
    }
    if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &other);
        PMPI_Graph_neighbors_count(comm, other, &inward);
        return inward;
    }
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &inward, &outward, &other);
    return direction == INWARD ? inward : outward;
}

int peer_count(int handle) {
    MPI_Comm comm = PMPI_Comm_fromint(handle);
    int is_inter, count = 0;
    if (comm != MPI_COMM_NULL && PMPI_Comm_test_inter(comm, &is_inter) == MPI_SUCCESS)
        (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &count);
    return count;
}

bool is_root(int handle, int root) {
    MPI_Comm comm = PMPI_Comm_fromint(handle);
    int rank;
    return comm != MPI_COMM_NULL && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}
