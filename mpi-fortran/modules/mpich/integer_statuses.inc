! These lie in the common blocks of mpif.h.
integer, target :: MPI_STATUS_IGNORE(MPI_STATUS_SIZE), MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
integer, private :: before_status(2), after_statuses
common /mpipriv1/ before_status, MPI_STATUS_IGNORE
common /mpipriv2/ MPI_STATUSES_IGNORE, after_statuses
