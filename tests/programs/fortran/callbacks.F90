! Fortran procedures that MPI calls, and attributes.
#include "check.inc"

module procedures
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use check
  implicit none
  integer :: calls = 0
  HANDLE(MPI_Comm) :: expected

contains

  ! Appends decimal digits, which does not commute.
#ifdef F08
  subroutine append(left_address, right_address, count, datatype)
    type(c_ptr), value :: left_address, right_address
    integer :: count
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(left_address, left, [count])
    call c_f_pointer(right_address, right, [count])
#else
  subroutine append(left, right, count, datatype)
    integer :: count, datatype, left(count), right(count)
#endif
    CHECK(datatype == MPI_INTEGER)
    right = left*10**(int(log10(real(right))) + 1) + right
  end subroutine append

#if defined(F08) && !defined(PEER)
  subroutine append_many(left, right, count, datatype)
    type(c_ptr), value :: left, right
    integer(MPI_COUNT_KIND) :: count
    type(MPI_Datatype) :: datatype
    call append(left, right, int(count), datatype)
  end subroutine append_many
#endif

  subroutine note_error(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    CHECK(comm == expected)
    calls = code
  end subroutine note_error

  subroutine add_state(comm, key, state, value, copy, wanted, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: state, value, copy
    logical :: wanted
    CHECK(comm == WORLD)
    copy = value + state
    wanted = .true.
    code = MPI_SUCCESS
  end subroutine add_state

  subroutine count_deletion(comm, key, value, state, code)
    HANDLE(MPI_Comm) :: comm
    integer :: key, code
    integer(aint) :: value, state
    CHECK(comm == expected .and. value > 2_aint**40 .and. state == 5)
    calls = calls + 1
    code = MPI_SUCCESS
  end subroutine count_deletion

  subroutine query(state, status, code)
    integer(aint) :: state
    STATUS_OF(status)
    integer :: code
    call MPI_Status_set_elements(status, MPI_INTEGER, int(state), code)
    call MPI_Status_set_cancelled(status, calls == 1, code)
  end subroutine query

  subroutine release(state, code)
    integer(aint) :: state
    integer :: code
    calls = calls + 10
    code = MPI_SUCCESS
  end subroutine release

  subroutine cancel(state, complete, code)
    integer(aint) :: state
    logical :: complete
    integer :: code
    if (.not. complete) calls = calls + 1
    code = MPI_SUCCESS
  end subroutine cancel

  subroutine measure(datatype, extent, state, code)
    HANDLE(MPI_Datatype) :: datatype
    integer(aint) :: extent, state
    integer :: code
    CHECK(datatype == MPI_INTEGER)
    extent = 4
    code = MPI_SUCCESS
  end subroutine measure

  ! Writes each integer with the state added.
#ifdef F08
  subroutine shift(values_address, datatype, count, stored_address, position, state, code)
    type(c_ptr), value :: values_address, stored_address
    integer, pointer :: values(:), stored(:)
#else
  subroutine shift(values, datatype, count, stored, position, state, code)
    integer :: values(*), stored(*)
#endif
    HANDLE(MPI_Datatype) :: datatype
    integer :: count, code
    integer(MPI_OFFSET_KIND) :: position
    integer(aint) :: state
#ifdef F08
    call c_f_pointer(values_address, values, [position + count])
    call c_f_pointer(stored_address, stored, [count])
#endif
    CHECK(datatype == MPI_INTEGER)
    stored(:count) = values(position + 1:position + count) + int(state)
    code = MPI_SUCCESS
  end subroutine shift

end module procedures

program callbacks
  use procedures
  implicit none

  call start()
  call operation()
  call error_handler()
  call attributes()
  call many_keys()
  call general_request()
  call representation()
  call finish()

contains

  subroutine operation()
    HANDLE(MPI_Op) :: op
    integer :: digits
    logical :: commutes
    call MPI_Op_create(append, .false., op, e)
    call MPI_Op_commutative(op, commutes, e)
    call MPI_Allreduce(rank + 1, digits, 1, MPI_INTEGER, op, WORLD, e)
    CHECK(.not. commutes .and. digits == 123456789/10**(9 - ranks))
    call MPI_Op_free(op, e)
#if defined(F08) && !defined(PEER)
    call MPI_Op_create_c(append_many, .false., op)
    call MPI_Scan(rank + 1, digits, 1_MPI_COUNT_KIND, MPI_INTEGER, op, WORLD)
    CHECK(digits == 123456789/10**(8 - rank))
    call MPI_Op_free(op)
#endif
  end subroutine operation

  subroutine error_handler()
    HANDLE(MPI_Errhandler) :: handler
    call MPI_Comm_dup(WORLD, expected, e)
    call MPI_Comm_create_errhandler(note_error, handler, e)
    call MPI_Comm_set_errhandler(expected, handler, e)
    call MPI_Errhandler_free(handler, e)
    call MPI_Send(rank, 1, MPI_INTEGER, ranks, 0, expected, e)
    CHECK(failure() == MPI_ERR_RANK .and. calls == e)
    call MPI_Comm_free(expected, e)
  end subroutine error_handler

  subroutine attributes()
    integer(aint), parameter :: large = 2_aint**40 + 1
    integer(aint) :: value
    integer :: own, copied, dropped
    logical :: found

    call MPI_Comm_get_attr(WORLD, MPI_TAG_UB, value, found, e)
    CHECK(found .and. value >= 32767 .and. value <= huge(0))
    call MPI_Comm_create_keyval(add_state, count_deletion, own, 5_aint, e)
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, copied, 0_aint, e)
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, dropped, 0_aint, e)
    call MPI_Comm_set_attr(WORLD, own, large, e)
    call MPI_Comm_set_attr(WORLD, copied, -large, e)
    call MPI_Comm_set_attr(WORLD, dropped, 1_aint, e)
    call MPI_Comm_dup(WORLD, expected, e)
    call MPI_Comm_get_attr(expected, own, value, found, e)
    CHECK(found .and. value == large + 5)
    call MPI_Comm_get_attr(expected, copied, value, found, e)
    CHECK(found .and. value == -large)
    call MPI_Comm_get_attr(expected, dropped, value, found, e)
    CHECK(.not. found)

    calls = 0
    call MPI_Comm_free(expected, e)
    expected = WORLD
    call MPI_Comm_delete_attr(WORLD, own, e)
    call MPI_Comm_free_keyval(own, e)
    CHECK(calls == 2 .and. own == MPI_KEYVAL_INVALID)
  end subroutine attributes

  ! Keys that are made and freed go through many numbers, and MPICH's predefined keys lie among them.
  subroutine many_keys()
    integer(aint) :: round, value
    integer :: key
    logical :: found
    do round = 1, 6000
      call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, round, e)
      call MPI_Comm_get_attr(WORLD, key, value, found, e)
      CHECK(.not. found)
      call MPI_Comm_free_keyval(key, e)
    end do
  end subroutine many_keys

  subroutine general_request()
    HANDLE(MPI_Request) :: request
    STATUS_OF(status)
    integer :: count
    logical :: cancelled
    calls = 0
    call MPI_Grequest_start(query, release, cancel, 42_aint, request, e)
    call MPI_Cancel(request, e)
    call MPI_Grequest_complete(request, e)
    call MPI_Wait(request, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    call MPI_Test_cancelled(status, cancelled, e)
    CHECK(count == 42 .and. cancelled .and. calls == 11)
  end subroutine general_request

  subroutine representation()
    integer(MPI_OFFSET_KIND), parameter :: origin = 0
    HANDLE(MPI_File) :: file
    character(len=1000) :: path
    integer :: stored(2), mode

    call get_command_argument(1, path)
    call MPI_Register_datarep("shifted ", MPI_CONVERSION_FN_NULL, shift, measure, 100_aint, e)
    mode = MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE
    call MPI_File_open(WORLD, path, mode, MPI_INFO_NULL, file, e)
    call MPI_File_set_view(file, origin + 8*rank, MPI_INTEGER, MPI_INTEGER, "shifted", MPI_INFO_NULL, e)
    CHECK(e == MPI_SUCCESS)
    call MPI_File_write_at(file, origin, [rank, 7], 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    call MPI_File_read_at(file, origin, stored, 2, MPI_INTEGER, MPI_STATUS_IGNORE, e)
    CHECK(all(stored == [100 + rank, 107]))
    call MPI_File_close(file, e)
    CHECK(file == MPI_FILE_NULL)
  end subroutine representation

end program callbacks
