/* Keel MPI: where programs that were written for Open MPI look for the MPIX_ extensions. mpi.h has them all. */
#include "mpi.h"
