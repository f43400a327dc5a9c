type, bind(C) :: MPI_Status
  integer(c_int) :: MPI_INTERNAL(MPI_STATUS_SIZE - 3)
  integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
end type MPI_Status

! The library knows these by their addresses, under the names that they have in MPICH's mpi_f08.
integer(c_int), bind(C, name="MPIR_F08_MPI_BOTTOM"), target :: MPI_BOTTOM
integer(c_int), bind(C, name="MPIR_F08_MPI_IN_PLACE"), target :: MPI_IN_PLACE
integer(c_int), bind(C, name="__mpi_f08_link_constants_MOD_mpi_buffer_automatic"), target :: MPI_BUFFER_AUTOMATIC
integer(c_int), bind(C, name="__mpi_f08_link_constants_MOD_mpi_errcodes_ignore"), target :: MPI_ERRCODES_IGNORE(1)
integer(c_int), bind(C, name="__mpi_f08_link_constants_MOD_mpi_unweighted"), target :: MPI_UNWEIGHTED(1)
integer(c_int), bind(C, name="__mpi_f08_link_constants_MOD_mpi_weights_empty"), target :: MPI_WEIGHTS_EMPTY(1)
character(kind=c_char), bind(C, name="__mpi_f08_link_constants_MOD_mpi_argv_null"), target :: MPI_ARGV_NULL(1)
character(kind=c_char), bind(C, name="__mpi_f08_link_constants_MOD_mpi_argvs_null"), target :: MPI_ARGVS_NULL(1, 1)
