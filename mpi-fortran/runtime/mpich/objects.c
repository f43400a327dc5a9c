// The common blocks and variables of MPICH's mpif.h and modules.
#include "binding.h"

SENTINEL struct mpipriv1 mpipriv1_;
SENTINEL struct mpipriv2 mpipriv2_;
SENTINEL struct mpiprivc mpiprivc_;
SENTINEL int mpifcmb5_[1], mpifcmb9_[1], mpifcmba_[1];
SENTINEL int MPIR_F08_MPI_BOTTOM[1], MPIR_F08_MPI_IN_PLACE[1], MPIR_F08_MPI_STATUS_IGNORE_OBJ[MPI_F_STATUS_SIZE],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[MPI_F_STATUS_SIZE], F08(buffer_automatic)[1], F08(errcodes_ignore)[1],
    F08(unweighted)[1], F08(weights_empty)[1];
SENTINEL char F08(argv_null)[1], F08(argvs_null)[1];

// C code that is called from Fortran may call this by MPICH's name for it.
EXPORTED __attribute__((constructor)) void mpirinitf_(void) {
    MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
    MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
    MPI_F08_STATUS_IGNORE = (void *)MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE = (void *)MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
}
