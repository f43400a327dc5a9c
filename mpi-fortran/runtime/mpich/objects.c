// The common blocks and variables of MPICH's mpif.h and modules.
#include "binding.h"

SENTINELS(DEFINE_SENTINEL);

// C code that is called from Fortran may call this by MPICH's name for it.
EXPORTED __attribute__((constructor)) void mpirinitf_(void) {
    MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
    MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
    MPI_F08_STATUS_IGNORE = (void *)MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE = (void *)MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
}
