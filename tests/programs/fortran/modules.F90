! What only the modules have: MPI_Sizeof, pointers to memory, keywords, and the types of handles and statuses.
#include "check.inc"

program modules
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_ptr
  use, intrinsic :: iso_fortran_env, only: int16, int64, real32, real64
  use check
  implicit none

  call start()
  call kinds()
  call memory()
#ifdef F08
  call typed_handles()
#endif
#ifndef PEER
  call newer_calls()
#endif
  call finish()

contains

  subroutine kinds()
    integer(int16) :: short(3)
    integer(selected_int_kind(15)) :: long
    real(selected_real_kind(12, 100)) :: wide
    complex(real32) :: pair(2)
    HANDLE(MPI_Datatype) :: datatype
    integer :: bytes

    call MPI_Sizeof(short, bytes, e)
    CHECK(bytes == 2)
    call MPI_Sizeof(pair, bytes, e)
    call MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, bytes, datatype, e)
    pair = (1, 2)
    call MPI_Allreduce(MPI_IN_PLACE, pair, 2, datatype, MPI_SUM, WORLD, e)
    CHECK(all(pair == ranks*(1, 2)))

    call MPI_Type_create_f90_integer(15, datatype, e)
    call MPI_Allreduce(10_int64**14, long, 1, datatype, MPI_SUM, WORLD, e)
    CHECK(long == ranks*10_int64**14)
    call MPI_Type_create_f90_real(12, 100, datatype, e)
    call MPI_Allreduce(1e90_real64*rank, wide, 1, datatype, MPI_MAX, WORLD, e)
    CHECK(wide == 1e90_real64*(ranks - 1))
  end subroutine kinds

  subroutine memory()
    type(c_ptr) :: base
    integer, pointer :: values(:)
    HANDLE(MPI_Win) :: window
    integer(aint) :: value, address
    logical :: found

    call MPI_Win_allocate(40_aint, 4, MPI_INFO_NULL, WORLD, base, window, e)
    call c_f_pointer(base, values, [10])
    call MPI_Get_address(values, address, e)
    call MPI_Win_get_attr(window, MPI_WIN_BASE, value, found, e)
    CHECK(found .and. value == address)
    call MPI_Win_get_attr(window, MPI_WIN_SIZE, value, found, e)
    CHECK(found .and. value == 40)
    call MPI_Win_free(window, e)

    call MPI_Alloc_mem(4000_aint, MPI_INFO_NULL, base, e)
    call c_f_pointer(base, values, [1000])
    call MPI_Buffer_attach(values, 4000, e)
    call MPI_Buffer_detach(base, values(1), e)
    CHECK(values(1) == 4000)
#ifdef F08
    CHECK(c_associated(base, c_loc(values)))
#endif
    call MPI_Free_mem(values, e)
  end subroutine memory

#ifdef F08
  subroutine typed_handles()
    class(*), allocatable :: anything
    type(MPI_Comm) :: comm
    comm%MPI_VAL = MPI_COMM_SELF%MPI_VAL
    CHECK(comm == MPI_COMM_SELF .and. comm /= WORLD)
    allocate (anything, source=comm)
    CHECK(storage_size(anything) == storage_size(comm))
  end subroutine typed_handles
#endif

#ifndef PEER
  subroutine newer_calls()
    type(MPI_Status) :: typed
    integer :: array(MPI_STATUS_SIZE), which, length
    HANDLE(MPI_Info) :: info
    HANDLE(MPI_Request) :: none(1)
    character(len=8) :: text
    logical :: truth, falsehood, found

    array = 0
    array(MPI_TAG) = 17
    call MPI_Status_f2f08(array, typed, e)
    typed%MPI_SOURCE = 3
    call PMPI_Status_f082f(typed, array, e)
    CHECK(typed%MPI_TAG == 17 .and. array(MPI_SOURCE) == 3)
    none = MPI_REQUEST_NULL
    call MPI_Waitany(count=1, array_of_requests=none, index=which, status=MPI_STATUS_IGNORE, ierror=e)
    CHECK(which == MPI_UNDEFINED)

    call MPI_Abi_get_fortran_booleans(storage_size(truth)/8, truth, falsehood, found, e)
    CHECK(found .and. truth .and. .not. falsehood)
    call MPI_Abi_get_fortran_info(info, e)
    length = len(text)
    call MPI_Info_get_string(info, "mpi_double_precision_size", length, text, found, e)
    CHECK(found .and. text == "8")
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN, e)
    call MPI_Abi_set_fortran_info(info, e)
    CHECK(failure() == MPI_ERR_ABI)
    call MPI_Abi_set_fortran_booleans(4, .true., .false., e)
    CHECK(failure() == MPI_ERR_ABI)
    call MPI_Abi_get_fortran_booleans(3, truth, falsehood, found, e)
    CHECK(failure() == MPI_ERR_ARG)
    call MPI_Info_free(info, e)

    call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0, e)
    call MPI_Bsend(array, MPI_STATUS_SIZE, MPI_INTEGER, rank, 0, WORLD, e)
    call MPI_Recv(array, MPI_STATUS_SIZE, MPI_INTEGER, rank, 0, WORLD, MPI_STATUS_IGNORE, e)
    CHECK(e == MPI_SUCCESS .and. array(MPI_TAG) == 17)
  end subroutine newer_calls
#endif

end program modules
