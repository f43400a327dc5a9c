! The binding with a type for each kind of handle. The included files are generated, or lie in the ABI's folder.
module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  implicit none(type, external)
  public
  private :: c_ptr

  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true.
  logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .true.

  include "typed_statuses.inc"
  include "typed_handles.inc"
  include "mpi_f08.inc"
end module mpi_f08
