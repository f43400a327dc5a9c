// The callbacks to which C passes a state: a C function takes their place, and calls them as Fortran is called.
#include "binding.h"

#include <stdlib.h>
#include <string.h>

static void *copy_of(const char *name, const void *value, size_t size, int *error) {
    void *copy = malloc(size);
    if (copy) return memcpy(copy, value, size);
    *error = keel_fortran_raise(name, MPI_ERR_NO_MEM, "there is no memory to keep the callbacks", ON_NOTHING, 0);
    return NULL;
}

struct request {
    void (*query)(MPI_Aint *state, MPI_Status *, int *error);
    void (*free)(MPI_Aint *state, int *error);
    void (*cancel)(MPI_Aint *state, int *complete, int *error);
    // The program's own variable and no copy, since programs count on seeing what their callbacks store there.
    MPI_Aint *state;
};

static int query_request(void *state, MPI_Status *status) {
    struct request *request = state;
    int error = MPI_SUCCESS;
    request->query(request->state, status, &error);
    return error;
}

static int free_request(void *state) {
    struct request *request = state;
    int error = MPI_SUCCESS;
    request->free(request->state, &error);
    free(request);
    return error;
}

static int cancel_request(void *state, int complete) {
    struct request *request = state;
    int error = MPI_SUCCESS;
    request->cancel(request->state, &complete, &error);
    return error;
}

#define AS(member, function) .member = (__typeof__(callbacks.member))(function)

int keel_fortran_Grequest_start(procedure *query, procedure *release, procedure *cancel, MPI_Aint *state,
                                MPI_Request *handle) {
    struct request callbacks = {AS(query, query), AS(free, release), AS(cancel, cancel), .state = state};
    int error;
    void *request = copy_of("MPI_Grequest_start", &callbacks, sizeof callbacks, &error);
    if (request && (error = PMPI_Grequest_start(query_request, free_request, cancel_request, request, handle)))
        free(request);
    return error;
}

typedef void conversion(void *values, int *datatype, void *count, void *bytes, MPI_Offset *, MPI_Aint *state, int *);

// It lasts as long as the process, since MPI has no way to withdraw a representation.
struct representation {
    conversion *read, *write;
    void (*extent)(int *datatype, MPI_Aint *extent, MPI_Aint *state, int *error);
    MPI_Aint state;
};

#define CONVERTER(name, direction, count_type)                                                                         \
    static int name(void *values, MPI_Datatype type, count_type count, void *bytes, MPI_Offset at, void *state) {      \
        struct representation *representation = state;                                                                 \
        int datatype = PMPI_Type_toint(type), error = MPI_SUCCESS;                                                     \
        representation->direction(values, &datatype, &count, bytes, &at, &representation->state, &error);              \
        return error;                                                                                                  \
    }
CONVERTER(read_values, read, int)
CONVERTER(write_values, write, int)
CONVERTER(read_many, read, MPI_Count)
CONVERTER(write_many, write, MPI_Count)

static int measure(MPI_Datatype type, MPI_Aint *extent, void *state) {
    struct representation *representation = state;
    int datatype = PMPI_Type_toint(type), error = MPI_SUCCESS;
    representation->extent(&datatype, extent, &representation->state, &error);
    return error;
}

#define REGISTRATION(name, reader, writer)                                                                             \
    int keel_fortran_##name(const char *datarep, procedure *read, procedure *write, procedure *extent,                 \
                            MPI_Aint state) {                                                                          \
        struct representation callbacks = {AS(read, read), AS(write, write), AS(extent, extent), .state = state};      \
        int error;                                                                                                     \
        void *kept = copy_of("MPI_Register_datarep", &callbacks, sizeof callbacks, &error);                            \
        if (kept && (error = PMPI_##name(datarep, is_no_conversion(read) ? NULL : reader,                              \
                                         is_no_conversion(write) ? NULL : writer, measure, kept)))                     \
            free(kept);                                                                                                \
        return error;                                                                                                  \
    }
REGISTRATION(Register_datarep, read_values, write_values)
REGISTRATION(Register_datarep_c, read_many, write_many)
