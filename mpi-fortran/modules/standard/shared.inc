type, bind(C) :: MPI_Status
  integer(c_int) :: MPI_SOURCE, MPI_TAG, MPI_ERROR
  integer(c_int) :: MPI_INTERNAL(MPI_STATUS_SIZE - 3)
end type MPI_Status

! The library knows these by their addresses, which are those of the common blocks of mpif.h.
integer(c_int), bind(C, name="mpi_fortran_bottom_"), target :: MPI_BOTTOM
integer(c_int), bind(C, name="mpi_fortran_in_place_"), target :: MPI_IN_PLACE
integer(c_int), bind(C, name="mpi_fortran_buffer_automatic_"), target :: MPI_BUFFER_AUTOMATIC
integer(c_int), bind(C, name="mpi_fortran_errcodes_ignore_"), target :: MPI_ERRCODES_IGNORE(1)
integer(c_int), bind(C, name="mpi_fortran_unweighted_"), target :: MPI_UNWEIGHTED(1)
integer(c_int), bind(C, name="mpi_fortran_weights_empty_"), target :: MPI_WEIGHTS_EMPTY(1)
character(kind=c_char), bind(C, name="mpi_fortran_argv_null_"), target :: MPI_ARGV_NULL(1)
character(kind=c_char), bind(C, name="mpi_fortran_argvs_null_"), target :: MPI_ARGVS_NULL(1, 1)
