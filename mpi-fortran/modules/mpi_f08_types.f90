! What the modules mpi and mpi_f08 share. The included files are generated, or lie in the ABI's folder.
module mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_int64_t, c_intptr_t
  implicit none(type, external)
  public
  private :: c_char, c_int, c_int64_t, c_intptr_t, DEFAULT_KINDS_HAVE_4_BYTES

  ! The datatypes MPI_INTEGER, MPI_LOGICAL and MPI_REAL have these sizes. If this line does not compile, take options
  ! such as -fdefault-integer-8 out of FC.
  integer(merge(c_int, -1, all([storage_size(0), storage_size(.true.), storage_size(0.0)] == 32))), parameter :: &
    DEFAULT_KINDS_HAVE_4_BYTES = 1

  integer, parameter :: MPI_INTEGER_KIND = c_int, MPI_ADDRESS_KIND = c_intptr_t
  integer, parameter :: MPI_COUNT_KIND = c_int64_t, MPI_OFFSET_KIND = c_int64_t

  include "constants.inc"
  include "handle_types.inc"

  include "shared.inc"

  interface MPI_Sizeof
    subroutine MPI_Sizeof_f08ts(x, size, ierror)
      implicit none(type, external)
      type(*), intent(in) :: x(..)
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine MPI_Sizeof_f08ts
  end interface MPI_Sizeof

  interface PMPI_Sizeof
    procedure MPI_Sizeof_f08ts
  end interface PMPI_Sizeof

contains

  include "handle_operators.inc"

end module mpi_f08_types
