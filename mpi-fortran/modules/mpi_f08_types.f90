! What the modules mpi and mpi_f08 share. The included files are generated.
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
