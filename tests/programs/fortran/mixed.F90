! Handles, statuses, attributes and calls between Fortran and the C of mixed_part.c.
#include "check.inc"

program mixed
  use, intrinsic :: iso_c_binding, only: c_int
  use check
  implicit none

  interface
    subroutine set_in_c(comm, key, address) bind(C)
      import
      implicit none
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), intent(out) :: key
      integer(MPI_ADDRESS_KIND), intent(out) :: address
    end subroutine set_in_c

    integer(MPI_ADDRESS_KIND) function read_in_c(comm, key) bind(C)
      import
      implicit none
      type(MPI_Comm), intent(in) :: comm
      integer(c_int), value :: key
    end function read_in_c

    subroutine wait_in_c(request, status) bind(C)
      import
      implicit none
      type(MPI_Request), intent(inout) :: request
      type(MPI_Status), intent(inout) :: status
    end subroutine wait_in_c

    integer(c_int) function barriers_seen_in_c() bind(C)
      import
      implicit none
    end function barriers_seen_in_c
  end interface

  type(MPI_Comm) :: first, second
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  integer(aint) :: address, value
  integer :: key, own, got
  logical :: found

  call start()
  call MPI_Comm_dup(WORLD, first)
  call set_in_c(first, key, address)
  call MPI_Comm_get_attr(first, key, value, found)
  CHECK(found .and. value == address)

  ! Each language's copy function leaves the other's value as it is, and the copy outlasts the original.
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, own, 0_aint)
  call MPI_Comm_set_attr(first, key, 2_aint**40)
  call MPI_Comm_set_attr(first, own, -3_aint)
  call MPI_Comm_dup(first, second)
  call MPI_Comm_free(first)
  CHECK(read_in_c(second, key) == 2_aint**40)
  CHECK(read_in_c(second, own) == -3)
  call MPI_Comm_get_attr(second, key, value, found)
  CHECK(found .and. value == 2_aint**40)

  call MPI_Irecv(got, 1, MPI_INTEGER, previous, 5, second, request)
  call MPI_Send(rank, 1, MPI_INTEGER, next, 5, second)
  call wait_in_c(request, status)
  call MPI_Get_count(status, MPI_BYTE, got)
  CHECK(request == MPI_REQUEST_NULL .and. status%MPI_SOURCE == previous .and. status%MPI_TAG == 5 .and. got == 4)
  call wait_in_c(request, MPI_STATUS_IGNORE)
  CHECK(MPI_STATUS_IGNORE%MPI_TAG == 0)

  call MPI_Barrier(second)
  call PMPI_Barrier(second)
  CHECK(barriers_seen_in_c() == 1)
  call MPI_Comm_free(second)
  call finish()
end program mixed
