! What the Fortran test programs use. One that includes this is compiled for the binding that F08, MODULE or HEADER
! names, and gets that binding from `use check`.
#ifdef F08
#define HANDLE(kind) type(kind)
#define STATUS_OF(name) type(MPI_Status) :: name
#define STATUSES_OF(name, count) type(MPI_Status) :: name(count)
#define FIELD(status, field) status%field
#define FIELD_AT(statuses, index, field) statuses(index)%field
#else
#define HANDLE(kind) integer
#define STATUS_OF(name) integer :: name(MPI_STATUS_SIZE)
#define STATUSES_OF(name, count) integer :: name(MPI_STATUS_SIZE, count)
#define FIELD(status, field) status(field)
#define FIELD_AT(statuses, index, field) statuses(field, index)
#endif
#define CHECK(condition) call require(condition, __LINE__)
#define WORLD MPI_COMM_WORLD

module check
  use, intrinsic :: iso_fortran_env, only: error_unit
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#ifdef HEADER
  include "mpif.h"
#endif
  integer, parameter :: aint = MPI_ADDRESS_KIND
  ! This rank's place in the world, its neighbours on a ring, and every call's error code.
  integer :: rank = -1, ranks, next, previous, e

contains

  subroutine require(condition, line)
    logical, intent(in) :: condition
    integer, intent(in) :: line
    if (condition) return
    write (error_unit, "(a, i0, a, i0)") "the check fails on line ", line, " on rank ", rank
    error stop 99
  end subroutine require

  ! The class of the last call's error.
  integer function failure()
    integer :: ignored
    call MPI_Error_class(e, failure, ignored)
  end function failure

  subroutine start()
    call MPI_Init(e)
    call MPI_Comm_rank(WORLD, rank, e)
    call MPI_Comm_size(WORLD, ranks, e)
    next = modulo(rank + 1, ranks)
    previous = modulo(rank - 1, ranks)
  end subroutine start

  subroutine finish()
    call MPI_Finalize(e)
    if (rank == 0) print "(a)", "passed"
  end subroutine finish

end module check
