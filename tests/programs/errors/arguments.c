/* A bad argument gets its error class, and leaves the library in working order. */
#include "check.h"
#include <limits.h>

static int data[8], other[8], number;
static MPI_Request request;
static MPI_Datatype type;
static MPI_Comm comm;

static void messages(void) {
    FAILS(MPI_Send(data, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Send_c(data, INT64_MAX, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    EQUAL(MPI_Send(data, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
    FAILS(MPI_Send(data, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Irecv(data, 1, MPI_INT, -77, 0, WORLD, &request), MPI_ERR_RANK);
    FAILS(MPI_Irecv(data, 1, MPI_INT, 0, -77, WORLD, &request), MPI_ERR_TAG);
    FAILS(MPI_Irecv(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Probe(size, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK);
    /* The good half of a bad call must not stay posted, or it would take a later message. */
    FAILS(MPI_Sendrecv(data, 1, MPI_INT, size, 0, other, 1, MPI_INT, previous, 0, WORLD, NULL), MPI_ERR_RANK);
    FAILS(MPI_Sendrecv(data, 1, MPI_INT, next, 0, other, 1, MPI_INT, size, 0, WORLD, NULL), MPI_ERR_RANK);
    request = MPI_REQUEST_NULL;
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Cancel(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE), MPI_ERR_COUNT);
    MPI_Recv_init(data, 1, MPI_INT, 0, 99, WORLD, &request);
    MPI_Start(&request);
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    MPI_Cancel(&request);
    wait_for(&request);
    MPI_Request_free(&request);
}

static void collectives(void) {
    FAILS(MPI_Bcast(data, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Ibcast(data, 1, MPI_INT, MPI_ROOT, WORLD, &request), MPI_ERR_ROOT);
    FAILS(MPI_Allreduce(data, other, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(data, other, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(data, data, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(data, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allgather(data, -1, MPI_INT, other, 1, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Allgatherv(data, 1, MPI_INT, other, NULL, NULL, MPI_INT, WORLD), MPI_ERR_ARG);
    FAILS(MPI_Neighbor_alltoall(data, 1, MPI_INT, other, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    FAILS(MPI_Op_free((MPI_Op[]){MPI_SUM}), MPI_ERR_OP);
}

static void datatypes(void) {
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK(MPI_Type_vector_c(INT64_MAX / 2, 1, 9, MPI_INT, &type) != MPI_SUCCESS);
    FAILS(MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_free((MPI_Datatype[]){MPI_INT}), MPI_ERR_TYPE);
    MPI_Type_contiguous(2, MPI_INT, &type);
    FAILS(MPI_Send(data, 1, type, 0, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&type);
    FAILS(MPI_Pack(data, 2, MPI_INT, other, 7, (int[]){0}, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Unpack(data, 7, (int[]){0}, other, 2, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
}

static void communicators(void) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    FAILS(MPI_Group_incl(world, 1, &size, &group), MPI_ERR_RANK);
    FAILS(MPI_Group_incl(world, 2, (int[]){0, 0}, &group), MPI_ERR_RANK);
    FAILS(MPI_Group_range_incl(world, 1, (int[][3]){{0, 0, 0}}, &group), MPI_ERR_ARG);
    CHECK(MPI_Group_range_incl(world, 1, (int[][3]){{0, INT_MAX, 1}}, &group) != MPI_SUCCESS);
    FAILS(MPI_Group_size(MPI_GROUP_NULL, &number), MPI_ERR_GROUP);
    FAILS(MPI_Comm_create(MPI_COMM_SELF, world, &comm), MPI_ERR_GROUP);
    MPI_Group_free(&world);
    FAILS(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Comm_split(WORLD, -5, 0, &comm), MPI_ERR_ARG);
    FAILS(MPI_Comm_free((MPI_Comm[]){WORLD}), MPI_ERR_COMM);
    FAILS(MPI_Comm_free((MPI_Comm *)WORLD), MPI_ERR_ARG);
    FAILS(MPI_Comm_remote_size(WORLD, &number), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_merge(WORLD, 0, &comm), MPI_ERR_COMM);
    FAILS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, data), MPI_ERR_KEYVAL);
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &number, NULL);
    FAILS(MPI_Comm_set_attr(WORLD, number, data), MPI_ERR_KEYVAL);
    MPI_Type_free_keyval(&number);
    FAILS(MPI_Cartdim_get(WORLD, &number), MPI_ERR_TOPOLOGY);
    FAILS(MPI_Comm_set_errhandler(WORLD, MPI_ERRHANDLER_NULL), MPI_ERR_ERRHANDLER);
}

int main(void) {
    void *memory;
    start();
    return_errors();
    messages();
    collectives();
    datatypes();
    communicators();
    FAILS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
    pass_round(100);
    MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_MAX, WORLD);
    EQUAL(number, size - 1);
    return finish();
}
