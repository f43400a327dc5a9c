// The callbacks that MPI predefines, as Fortran calls them. Only the generated code includes this.
#include "binding.h"

#define UNUSED __attribute__((unused))
#define OWNER UNUSED int *object, UNUSED int *keyval

BODY void null_copy(OWNER, UNUSED void *state, UNUSED void *value, UNUSED void *copy, int *flag, int *error) {
    *flag = false, *error = MPI_SUCCESS;
}

BODY void duplicate(OWNER, UNUSED void *state, const MPI_Aint *value, MPI_Aint *copy, int *flag, int *error) {
    *copy = *value, *flag = true, *error = MPI_SUCCESS;
}

BODY void duplicate_integer(OWNER, UNUSED void *state, const int *value, int *copy, int *flag, int *error) {
    *copy = *value, *flag = true, *error = MPI_SUCCESS;
}

BODY void null_delete(OWNER, UNUSED void *value, UNUSED void *state, int *error) { *error = MPI_SUCCESS; }

// The library knows it by its address, and never calls it.
BODY void null_conversion(UNUSED void *values, UNUSED int *datatype, UNUSED void *count, UNUSED void *bytes,
                          UNUSED MPI_Offset *position, UNUSED void *state, int *error) {
    *error = MPI_ERR_CONVERSION;
}
