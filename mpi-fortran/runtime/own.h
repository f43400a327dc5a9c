// The work of the procedures that C has no function for. Only the generated code includes this.
#include "binding.h"

#include <string.h>

// The call itself is what keeps the compiler from holding the buffer in registers.
static inline void keel_fortran_F_sync_reg(void *buffer) { (void)buffer; }

static inline int keel_fortran_Status_f082f(const MPI_Status *from, MPI_Status *to) {
    if (from == MPI_STATUS_IGNORE || to == MPI_STATUS_IGNORE)
        return keel_fortran_raise("a conversion of a status", MPI_ERR_ARG, "it is MPI_STATUS_IGNORE", ON_NOTHING, 0);
    memmove(to, from, sizeof *to);
    return MPI_SUCCESS;
}
#define keel_fortran_Status_f2f08 keel_fortran_Status_f082f

// ---- MPI-1, whose addresses are default integers

// This keeps the low half of an address, which is enough for the distance between two parts of one object.
static inline int keel_fortran_Address(void *location, int *address) {
    *address = (int)(uintptr_t)location;
    return MPI_SUCCESS;
}

#define BOUND(name, value)                                                                                             \
    static inline int keel_fortran_##name(MPI_Datatype datatype, int *result) {                                        \
        MPI_Aint lower = 0, extent = 0;                                                                                \
        int error = PMPI_Type_get_extent(datatype, &lower, &extent);                                                   \
        *result = (value) == (int)(value) ? (int)(value) : MPI_UNDEFINED;                                              \
        return error;                                                                                                  \
    }
BOUND(Type_extent, extent)
BOUND(Type_lb, lower)
BOUND(Type_ub, lower + extent)

#define keel_fortran_Errhandler_create keel_fortran_Comm_create_errhandler
#define keel_fortran_Errhandler_get PMPI_Comm_get_errhandler
#define keel_fortran_Errhandler_set PMPI_Comm_set_errhandler
#define keel_fortran_Type_hvector PMPI_Type_create_hvector
#define keel_fortran_Type_hindexed PMPI_Type_create_hindexed
#define keel_fortran_Type_struct PMPI_Type_create_struct
