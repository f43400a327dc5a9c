type(MPI_Status), bind(C, name="mpi_f08_status_ignore_"), target :: MPI_STATUS_IGNORE
type(MPI_Status), bind(C, name="mpi_f08_statuses_ignore_"), target :: MPI_STATUSES_IGNORE(1)
