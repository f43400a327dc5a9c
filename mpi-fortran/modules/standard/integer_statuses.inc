integer(c_int), bind(C, name="mpi_fortran_status_ignore_"), target :: MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
integer(c_int), bind(C, name="mpi_fortran_statuses_ignore_"), target :: MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
