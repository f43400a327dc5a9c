! In mpi_f08, a part of each element of an array is a buffer, also of the calls that go on after they return.
#include "check.inc"

module records
  implicit none
  ! The size of a record is no multiple of that of its wave.
  type :: cell
    integer :: label = -1
    double precision :: mass = -1
    complex(kind(0d0)) :: wave = (-1, -1)
    character(len=5) :: word = "-----"
  end type cell
  integer :: profiled = 0
end module records

! A profiler's wrapper, by the standard's name.
! allow(C092)
subroutine MPI_Issend_f08ts(buf, count, datatype, dest, tag, comm, request, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, MPI_Request, PMPI_Issend
  use records, only: profiled
  implicit none
  type(*), intent(in), asynchronous :: buf(..)
  integer, intent(in) :: count, dest, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, optional, intent(out) :: ierror
  profiled = profiled + 1
  call PMPI_Issend(buf, count, datatype, dest, tag, comm, request, ierror)
end subroutine MPI_Issend_f08ts

program components
  use check
  use records
  implicit none
  integer, parameter :: n = 6
  type(cell), asynchronous, target :: mine(n), got(n), grid(3, 4)
  type(cell) :: theirs(n)
  type(MPI_Request) :: requests(2)

  call start()
  mine = cells_of(rank)
  theirs = cells_of(previous)
  call messages()
  call persistent()
  call collectives()
  call window_and_file()
  call addresses()
  call finish()

contains

  function cells_of(owner)
    integer, intent(in) :: owner
    type(cell) :: cells_of(n)
    integer :: i
    cells_of = [(cell(100*owner + i, owner + i/2d0, cmplx(owner, i, kind(0d0)), repeat(achar(64 + i), 5)), i=1, n)]
  end function cells_of

  subroutine wait_for_both()
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  end subroutine wait_for_both

  subroutine messages()
    integer, allocatable, asynchronous :: never(:)

    got = cell()
    call MPI_Irecv(got%mass, n, MPI_DOUBLE_PRECISION, previous, 0, WORLD, requests(1))
    call MPI_Barrier(WORLD)
    call MPI_Issend(mine(n:1:-1)%mass, n, MPI_DOUBLE_PRECISION, next, 0, WORLD, requests(2))
    call wait_for_both()
    CHECK(all(got%mass == theirs(n:1:-1)%mass) .and. all(got%label == -1) .and. profiled == 1)

    call MPI_Irecv(grid(::2, 2:)%wave, int(n, MPI_COUNT_KIND), MPI_DOUBLE_COMPLEX, previous, 0, WORLD, requests(1))
    call MPI_Issend(mine%wave, n, MPI_DOUBLE_COMPLEX, next, 0, WORLD, requests(2))
    call wait_for_both()
    CHECK(all(grid(::2, 2:)%wave == reshape(theirs%wave, [2, 3])) .and. all(grid(2, :)%wave == (-1, -1)))

    call MPI_Irecv(got%word(2:3), 2*n, MPI_CHARACTER, previous, 0, WORLD, requests(1))
    call MPI_Isend(mine%word(4:5), 2*n, MPI_CHARACTER, next, 0, WORLD, requests(2))
    call wait_for_both()
    CHECK(got(1)%word == "-AA--" .and. got(n)%word == "-FF--")

    call MPI_Sendrecv(mine%label, n, MPI_INTEGER, next, 0, &
                      got%label, n, MPI_INTEGER, previous, 0, WORLD, MPI_STATUS_IGNORE)
    CHECK(all(got%label == theirs%label))

    allocate (never(9))
    deallocate (never)
    call MPI_Irecv(never, 0, MPI_INTEGER, previous, 0, WORLD, requests(1))
    call MPI_Isend(mine(2:1)%label, 0, MPI_INTEGER, next, 0, WORLD, requests(2))
    call wait_for_both()
  end subroutine messages

  subroutine persistent()
    got = cell()
    call MPI_Recv_init(got%label, n, MPI_INTEGER, previous, 0, WORLD, requests(1))
    call MPI_Send_init(grid(:, 1:2)%label, n, MPI_INTEGER, next, 0, WORLD, requests(2))
    grid(:, 1:2)%label = reshape(mine%label, [3, 2])
    call MPI_Startall(2, requests)
    call wait_for_both()
    CHECK(all(got%label == theirs%label))
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))
  end subroutine persistent

  subroutine collectives()
    type(cell) :: last(n)

    last = cells_of(ranks - 1)
    got = mine
    call MPI_Iallreduce(MPI_IN_PLACE, got%mass, n, MPI_DOUBLE_PRECISION, MPI_MAX, WORLD, requests(1))
    call MPI_Ibcast(got%label, n, MPI_INTEGER, ranks - 1, WORLD, requests(2))
    call wait_for_both()
    CHECK(all(got%mass == last%mass) .and. all(got%label == last%label) .and. all(got%wave == mine%wave))
  end subroutine collectives

  subroutine window_and_file()
    integer, asynchronous :: labels(n)
    integer(MPI_OFFSET_KIND) :: own
    type(MPI_Win) :: window
    type(MPI_File) :: file
    character(len=1000) :: path

    got = cell()
    labels = mine%label
    call MPI_Win_create(labels, 4_aint*n, 4, MPI_INFO_NULL, WORLD, window)
    call MPI_Win_fence(0, window)
    call MPI_Get(got%label, n, MPI_INTEGER, previous, 0_aint, n, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    CHECK(all(got%label == theirs%label))
    call MPI_Win_free(window)

    own = 8*n*rank
    call get_command_argument(1, path)
    call MPI_File_open(WORLD, path, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_iwrite_at_all(file, own, mine%mass, n, MPI_DOUBLE_PRECISION, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_File_iread_at_all(file, own, got%mass, n, MPI_DOUBLE_PRECISION, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    CHECK(all(got%mass == mine%mass))
    call MPI_File_close(file)
  end subroutine window_and_file

  subroutine addresses()
    integer(aint) :: of_all, of_first
    type(MPI_Win) :: window

    call MPI_Get_address(mine%mass, of_all)
    call MPI_Get_address(mine(1)%mass, of_first)
    CHECK(of_all == of_first)
    call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN)
    call MPI_Win_create(mine%label, 4_aint*n, 4, MPI_INFO_NULL, WORLD, window, e)
    CHECK(failure() == MPI_ERR_BUFFER)
  end subroutine addresses

end program components
