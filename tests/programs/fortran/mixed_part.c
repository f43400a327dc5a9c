/* The C half of mixed.F90. */
#include <mpi.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int barriers_seen_in_c(void) { return barriers; }

static int copy_pointer(MPI_Comm comm, int key, void *state, void *value, void *copy, int *wanted) {
    (void)comm, (void)key, (void)state;
    *(void **)copy = value;
    *wanted = 1;
    return MPI_SUCCESS;
}

void set_in_c(const MPI_Fint *comm, int *key, MPI_Aint *address) {
    MPI_Comm_create_keyval(copy_pointer, MPI_COMM_NULL_DELETE_FN, key, 0);
    MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &barriers);
    MPI_Get_address(&barriers, address);
}

MPI_Aint read_in_c(const MPI_Fint *comm, int key) {
    MPI_Aint *value;
    int found;
    MPI_Comm_get_attr(MPI_Comm_f2c(*comm), key, &value, &found);
    return found ? *value : 0;
}

void wait_in_c(MPI_Fint *handle, MPI_F08_status *result) {
    MPI_Request request = MPI_Request_f2c(*handle);
    MPI_Status status;
    MPI_Fint array[MPI_F_STATUS_SIZE];
    MPI_Wait(&request, &status);
    *handle = MPI_Request_c2f(request);
    MPI_Status_c2f(&status, array);
    if (result != MPI_F08_STATUS_IGNORE) MPI_Status_f2f08(array, result);
}
