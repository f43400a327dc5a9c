! The binding with integers for handles. The included files are generated.
module mpi
  use, intrinsic :: iso_c_binding, only: c_int, c_ptr
  use mpi_f08_types
  implicit none(type, external)
  public
  private :: c_int, c_ptr

  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
  logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.

  integer(c_int), bind(C, name="mpi_fortran_status_ignore_"), target :: MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
  integer(c_int), bind(C, name="mpi_fortran_statuses_ignore_"), target :: MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)

  include "integer_handles.inc"
  include "mpi.inc"
end module mpi
