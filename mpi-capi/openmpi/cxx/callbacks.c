/* Calls C++ functions where MPI calls C's: operations, attributes, generalised requests and data representations. */
#include "classes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *keel_cxx_keep(const void *value, unsigned long size) {
    void *kept = malloc(size);
    if (kept) return memcpy(kept, value, size);
    fputs("keel: there is no memory left for a C++ callback.\n", stderr);
    exit(PMPI_Abort(MPI_COMM_WORLD, MPI_ERR_NO_MEM));
}

typedef void Operation(const void *in, void *inout, int count, const Object *datatype);

/* In libmpi.so.40: they store a value with an operation, and give that of the operation that is running. */
void keel_bind_operation(MPI_Op op, Operation *function);
Operation *keel_operation_state(void);

void ompi_mpi_cxx_op_intercept(void *in, void *inout, int *count, MPI_Datatype *datatype) {
    keel_operation_state()(in, inout, *count, &OBJECT(Datatype, *datatype));
}

void ompi_op_set_cxx_callback(MPI_Op op, Operation *function) { keel_bind_operation(op, function); }

/* Of each pair of functions, one is C's and the other null, or the other way round. */
typedef struct {
    void (*copy_in_c)(void), (*delete_in_c)(void);
    int (*copy)(Object *owner, int key, void *state, void *value, void *copy, bool *wanted);
    int (*delete)(Object *owner, int key, void *value, void *state);
    void *state;
} Key;

#define CREATE_KEYVAL(kind, Handle, symbol, object)                                                                    \
    static int copy_##kind(Handle owner, int key, void *kept, void *value, void *copy, int *flag) {                    \
        Key *it = kept;                                                                                                \
        bool wanted = false;                                                                                           \
        if (it->copy_in_c)                                                                                             \
            return ((MPI_##kind##_copy_attr_function *)it->copy_in_c)(owner, key, it->state, value, copy, flag);       \
        Object self = object;                                                                                          \
        int code = it->copy ? it->copy(&self, key, it->state, value, copy, &wanted) : MPI_SUCCESS;                     \
        return *flag = wanted, code;                                                                                   \
    }                                                                                                                  \
    static int delete_##kind(Handle owner, int key, void *value, void *kept) {                                         \
        Key *it = kept;                                                                                                \
        if (it->delete_in_c)                                                                                           \
            return ((MPI_##kind##_delete_attr_function *)it->delete_in_c)(owner, key, value, it->state);               \
        Object self = object;                                                                                          \
        return it->delete ? it->delete (&self, key, value, it->state) : MPI_SUCCESS;                                   \
    }                                                                                                                  \
    int create_##kind##_key(void *, void *, void *, void *, void *, int *) __asm__(symbol);                            \
    int create_##kind##_key(void *copy_in_c, void *delete_in_c, void *copy, void *delete, void *state, int *key) {     \
        Key *kept = keel_cxx_keep(&(Key){copy_in_c, delete_in_c, copy, delete, state}, sizeof *kept);                  \
        return MPI_##kind##_create_keyval(copy_##kind, delete_##kind, key, kept);                                      \
    }

CREATE_KEYVAL(Comm, MPI_Comm,
              "_ZN3MPI4Comm16do_create_keyvalEPFiP19ompi_communicator_tiPvS3_S3_PiEPFiS2_iS3_S3_E"
              "PFiRKS0_iS3_S3_S3_RbEPFiRS0_iS3_S3_ES3_Ri",
              communicator(owner))
CREATE_KEYVAL(Type, MPI_Datatype,
              "_ZN3MPI8Datatype16do_create_keyvalEPFiP15ompi_datatype_tiPvS3_S3_PiEPFiS2_iS3_S3_E"
              "PFiRKS0_iS3_PKvS3_RbEPFiRS0_iS3_S3_ES3_Ri",
              OBJECT(Datatype, owner))
CREATE_KEYVAL(Win, MPI_Win,
              "_ZN3MPI3Win16do_create_keyvalEPFiP10ompi_win_tiPvS3_S3_PiEPFiS2_iS3_S3_E"
              "PFiRKS0_iS3_S3_S3_RbEPFiRS0_iS3_S3_ES3_Ri",
              OBJECT(Win, owner))

typedef struct {
    void *const *methods;
    MPI_Status status;
} Status;

/* MPI::Grequest::Start makes it, with new. */
typedef struct {
    void *state;
    int (*query)(void *state, Status *status);
    int (*free)(void *state);
    int (*cancel)(void *state, bool complete);
} Request;

void delete_object(void *object) NAMED(_ZdlPv) __attribute__((weak));

int ompi_mpi_cxx_grequest_query_fn_intercept(Request *request, MPI_Status *status) {
    Status object = {METHODS(Status), *status};
    int code = request->query(request->state, &object);
    *status = object.status;
    return code;
}

int ompi_mpi_cxx_grequest_free_fn_intercept(Request *request) {
    int code = request->free(request->state);
    delete_object(request);
    return code;
}

int ompi_mpi_cxx_grequest_cancel_fn_intercept(Request *request, int complete) {
    return request->cancel(request->state, complete);
}

/* Each direction has a function of C's or one of C++'s, or neither. */
typedef struct {
    MPI_Datarep_conversion_function *in_c;
    void (*in_cxx)(void *data, Object *datatype, int count, void *stored, MPI_Offset position, void *state);
} Conversion;

typedef struct {
    Conversion read, write;
    void (*extent)(const Object *datatype, MPI_Aint *extent, void *state);
    void *state;
} Representation;

#define CONVERT(direction)                                                                                             \
    static int convert_##direction(void *data, MPI_Datatype type, int count, void *stored, MPI_Offset at,              \
                                   void *kept) {                                                                       \
        Representation *it = kept;                                                                                     \
        if (it->direction.in_c) return it->direction.in_c(data, type, count, stored, at, it->state);                   \
        it->direction.in_cxx(data, &OBJECT(Datatype, type), count, stored, at, it->state);                             \
        return MPI_SUCCESS;                                                                                            \
    }
CONVERT(read)
CONVERT(write)

static int measure(MPI_Datatype datatype, MPI_Aint *extent, void *kept) {
    Representation *it = kept;
    it->extent(&OBJECT(Datatype, datatype), extent, it->state);
    return MPI_SUCCESS;
}

#define REGISTER_DATAREP(reader, writer, signature)                                                                    \
    void register_##reader##_##writer(const char *, void *, void *, void *,                                            \
                                      void *) __asm__("_ZN3MPI16Register_datarepEPKc" signature);                      \
    void register_##reader##_##writer(const char *name, void *read, void *write, void *extent, void *state) {          \
        Representation given = {{.reader = read}, {.writer = write}, extent, state};                                   \
        MPI_Register_datarep(name, read ? convert_read : MPI_CONVERSION_FN_NULL,                                       \
                             write ? convert_write : MPI_CONVERSION_FN_NULL, measure,                                  \
                             keel_cxx_keep(&given, sizeof given));                                                     \
    }
REGISTER_DATAREP(in_c, in_c, "PFiPvP15ompi_datatype_tiS2_xS2_ES6_PFvRKNS_8DatatypeERlS2_ES2_")
REGISTER_DATAREP(in_c, in_cxx, "PFiPvP15ompi_datatype_tiS2_xS2_EPFvS2_RNS_8DatatypeEiS2_xS2_EPFvRKS7_RlS2_ES2_")
REGISTER_DATAREP(in_cxx, in_c, "PFvPvRNS_8DatatypeEiS2_xS2_EPFiS2_P15ompi_datatype_tiS2_xS2_EPFvRKS3_RlS2_ES2_")
REGISTER_DATAREP(in_cxx, in_cxx, "PFvPvRNS_8DatatypeEiS2_xS2_ES6_PFvRKS3_RlS2_ES2_")
