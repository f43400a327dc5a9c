! The binding with integers for handles. The included files are generated, or lie in the ABI's folder.
module mpi
  use, intrinsic :: iso_c_binding, only: c_int, c_ptr
  use mpi_f08_types
  implicit none(type, external)
  public
  private :: c_int, c_ptr

  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
  logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.

  include "integer_statuses.inc"
  include "integer_handles.inc"
  include "mpi.inc"
end module mpi
