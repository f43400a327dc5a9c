// The common blocks and variables of our own mpif.h and modules, and of Open MPI's.
#include "binding.h"

SENTINELS(DEFINE_SENTINEL);

#ifdef ABI_openmpi
// Its C library has these variables, and its mpi_f08 shares the common blocks.
__attribute__((constructor)) static void tell_c(void) {
    MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
    MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
    MPI_F08_STATUS_IGNORE = (void *)mpi_fortran_status_ignore_;
    MPI_F08_STATUSES_IGNORE = (void *)mpi_fortran_statuses_ignore_;
}
#else
EXPORTED MPI_Fint *MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
EXPORTED MPI_Fint *MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
EXPORTED MPI_F08_status *MPI_F08_STATUS_IGNORE = (MPI_F08_status *)mpi_f08_status_ignore_;
EXPORTED MPI_F08_status *MPI_F08_STATUSES_IGNORE = (MPI_F08_status *)mpi_f08_statuses_ignore_;

EXPORTED void mpi_sizeof_f08ts_(const void *descriptor, int *size, int *ierror) { size_of(descriptor, size, ierror); }
#endif
