/* Keel MPI: where programs that were written for Open MPI look for the MPIX_ extensions. mpi.h has them all. */
#include "mpi.h"

/* Open MPI 5 also has these without the X. */
#ifndef MPI_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED MPIX_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED_PENDING MPIX_ERR_PROC_FAILED_PENDING
#define MPI_ERR_REVOKED MPIX_ERR_REVOKED
#define MPI_FT MPIX_FT
#endif
