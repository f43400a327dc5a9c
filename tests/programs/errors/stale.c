/* A handle that was freed, made up, or is of another kind is an error, even when its slot is in use again. */
#include "check.h"

/* `make` fills in `handle`, and `use` reads it. */
#define STALE(Handle, make, release, use, error_class)                                                                 \
    do {                                                                                                               \
        Handle handle, stale, live;                                                                                    \
        make;                                                                                                          \
        stale = handle;                                                                                                \
        EQUAL(release(&handle), MPI_SUCCESS);                                                                          \
        for (int round = 0; round < 300; round++) {                                                                    \
            make;                                                                                                      \
            live = handle;                                                                                             \
            handle = stale;                                                                                            \
            FAILS(use, error_class);                                                                                   \
            FAILS(release(&handle), error_class);                                                                      \
            EQUAL(release(&live), MPI_SUCCESS);                                                                        \
        }                                                                                                              \
        handle = NULL;                                                                                                 \
        FAILS(use, error_class);                                                                                       \
        handle = (Handle)&number;                                                                                      \
        FAILS(use, error_class);                                                                                       \
    } while (0)

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    MPI_Reduce_local(in, inout, *count, *type, MPI_SUM);
}

int main(void) {
    int number = 0;
    start();
    return_errors();
    STALE(MPI_Comm, MPI_Comm_dup(WORLD, &handle), MPI_Comm_free, MPI_Barrier(handle), MPI_ERR_COMM);
    STALE(MPI_Group, MPI_Comm_group(WORLD, &handle), MPI_Group_free, MPI_Group_size(handle, &number), MPI_ERR_GROUP);
    STALE(MPI_Datatype, MPI_Type_dup(MPI_INT, &handle), MPI_Type_free, MPI_Type_size(handle, &number), MPI_ERR_TYPE);
    STALE(MPI_Info, MPI_Info_create(&handle), MPI_Info_free, MPI_Info_set(handle, "a", "b"), MPI_ERR_INFO);
    STALE(MPI_Op, MPI_Op_create(add, 1, &handle), MPI_Op_free, MPI_Op_commutative(handle, &number), MPI_ERR_OP);
    STALE(MPI_Request, MPI_Recv_init(&number, 1, MPI_INT, 0, 0, WORLD, &handle), MPI_Request_free,
          MPI_Wait(&handle, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    FAILS(MPI_Barrier((MPI_Comm)MPI_INT), MPI_ERR_COMM);
    FAILS(MPI_Type_size((MPI_Datatype)WORLD, &number), MPI_ERR_TYPE);

    return finish();
}
