! In mpi_f08, an array section with gaps acts as a copy of it in one piece would, in every kind of call.
#include "check.inc"

program sections
  use check
  implicit none
  integer, asynchronous, target :: mine(6, 5, 4), got(6, 5, 4)
  integer :: theirs(6, 5, 4), wanted(6, 5, 4)

  call start()
  CHECK(MPI_SUBARRAYS_SUPPORTED)
  mine = values_of(rank)
  theirs = values_of(previous)
  call messages()
  call other_arrays(mine(2, :, 1), mine)
  call derived_type()
  call collectives()
  call window_and_file()
  call mistakes()
  call finish()

contains

  function values_of(owner)
    integer, intent(in) :: owner
    integer :: values_of(6, 5, 4), i
    values_of = reshape([(1000*owner + i, i=1, 120)], shape(values_of))
  end function values_of

  subroutine clear()
    got = 0
    wanted = 0
  end subroutine clear

  subroutine messages()
    type(MPI_Request) :: requests(2)
    type(MPI_Status) :: status
    integer(MPI_COUNT_KIND) :: count
    integer :: round, row(12)
    character(len=3) :: words(4)

    call clear()
    call MPI_Irecv(got(2:6:2, 5:1:-2, 3:4), 18, MPI_INTEGER, previous, 0, WORLD, requests(1))
    call MPI_Isend(mine(1:3, 2:4, 1:4:3), 18_MPI_COUNT_KIND, MPI_INTEGER, next, 0, WORLD, requests(2))
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    wanted(2:6:2, 5:1:-2, 3:4) = theirs(1:3, 2:4, 1:4:3)
    CHECK(all(got == wanted))

    ! The count ends within a column, and the message is shorter still.
    call clear()
    call MPI_Sendrecv(mine(1, :, :), 7, MPI_INTEGER, next, 0, &
                      got(2:5, 1:3, 1), 10, MPI_INTEGER, previous, 0, WORLD, status)
    call MPI_Get_count(status, MPI_INTEGER, count)
    row = reshape(theirs(1, :, :), [12])
    row(8:) = 0
    wanted(2:5, 1:3, 1) = reshape(row, [4, 3])
    CHECK(count == 7 .and. all(got == wanted))

    call MPI_Recv_init(got(1, :, 2), 5, MPI_INTEGER, previous, 0, WORLD, requests(1))
    call MPI_Send_init(got(2, :, 2), 5, MPI_INTEGER, next, 0, WORLD, requests(2))
    do round = 1, 2
      got(2, :, 2) = round*mine(2, :, 2)
      call MPI_Startall(2, requests)
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      CHECK(all(got(1, :, 2) == round*theirs(2, :, 2)))
    end do
    call MPI_Request_free(requests(1))
    call MPI_Request_free(requests(2))

    words = "---"
    if (rank == 0) words = ["one", "two", "six", "ten"]
    call MPI_Bcast(words(2::2), 6, MPI_CHARACTER, 0, WORLD)
    CHECK(words(4) == "ten" .and. (words(3) == "---" .neqv. rank == 0))
    call MPI_Bcast(got(3:2, ::2, 1), 0, MPI_INTEGER, 0, WORLD)
  end subroutine messages

  ! Descriptors that come from elsewhere than a subscript.
  subroutine other_arrays(shaped, sized)
    integer, intent(in) :: shaped(-2:), sized(6, *)
    type :: cell
      real :: mass
      integer :: label
    end type cell
    type(cell), target :: cells(5)
    integer, pointer :: labels(:)
    integer, allocatable :: grown(:)

    allocate (grown(0))
    cells = cell(1.5, 0)
    labels => cells%label
    call MPI_Sendrecv(shaped, 5, MPI_INTEGER, next, 0, labels, 5, MPI_INTEGER, previous, 0, WORLD, MPI_STATUS_IGNORE)
    CHECK(all(cells%label == theirs(2, :, 1)) .and. all(cells%mass == 1.5))
    grown = [grown, spread(0, 1, 12)]
    call MPI_Sendrecv(sized, 12, MPI_INTEGER, next, 0, grown, 12, MPI_INTEGER, previous, 0, WORLD, MPI_STATUS_IGNORE)
    CHECK(all(grown == reshape(theirs, [12])))
  end subroutine other_arrays

  subroutine derived_type()
    type(MPI_Datatype) :: pairs
    integer :: row(20), packed(40), position

    call MPI_Type_vector(3, 2, 3, MPI_INTEGER, pairs)
    call MPI_Type_commit(pairs)
    call clear()
    row = 0
    call MPI_Sendrecv(reshape(mine(3, :, :), [20]), 2, pairs, next, 0, &
                      row, 2, pairs, previous, 0, WORLD, MPI_STATUS_IGNORE)
    wanted(6:3:-1, :, 2) = reshape(row, [4, 5])
    call MPI_Sendrecv(mine(3, :, :), 2, pairs, next, 0, &
                      got(6:3:-1, :, 2), 2, pairs, previous, 0, WORLD, MPI_STATUS_IGNORE)
    CHECK(count(got /= 0) == 12 .and. all(got == wanted))

    packed = 0
    position = 0
    call MPI_Pack(mine(3, :, :), 1, pairs, packed(::2), 80, position, WORLD)
    CHECK(all(packed(1:5:2) == mine(3, [1, 2, 4], 1)) .and. all(packed(2::2) == 0))
    call MPI_Type_free(pairs)
  end subroutine derived_type

  subroutine collectives()
    type(MPI_Request) :: request
    integer, asynchronous :: ones(ranks), backwards(ranks)
    integer :: i

    call clear()
    call MPI_Iallreduce(mine(1, :, :), got(2, :, :), 20, MPI_INTEGER, MPI_MAX, WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    wanted(2, :, :) = mine(1, :, :) + 1000*(ranks - 1 - rank)
    CHECK(all(got == wanted))
    call MPI_Allreduce(MPI_IN_PLACE, got(2, ::2, :), 12, MPI_INTEGER, MPI_SUM, WORLD)
    wanted(2, ::2, :) = ranks*wanted(2, ::2, :)
    CHECK(all(got == wanted))

    call clear()
    call MPI_Allgather(mine(1, 1, ::2), 2, MPI_INTEGER, got(1:2, :, 1), 2, MPI_INTEGER, WORLD)
    wanted(1:2, :ranks, 1) = reshape([(1000*i + 1, 1000*i + 61, i=0, ranks - 1)], [2, ranks])
    CHECK(all(got == wanted))

    call clear()
    ones = 1
    backwards = [(ranks - i, i=1, ranks)]
    call MPI_Iallgatherv(rank, 1, MPI_INTEGER, got(4, :, 4), ones, backwards, MPI_INTEGER, WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    wanted(4, :ranks, 4) = backwards
    CHECK(all(got == wanted))
  end subroutine collectives

  subroutine window_and_file()
    integer(MPI_OFFSET_KIND), parameter :: origin = 0
    type(MPI_Win) :: window
    type(MPI_File) :: file
    type(MPI_Request) :: request
    character(len=1000) :: path

    call clear()
    call MPI_Win_create(mine, 480_aint, 4, MPI_INFO_NULL, WORLD, window)
    call MPI_Win_fence(0, window)
    call MPI_Get(got(5, 2:4, ::3), 6, MPI_INTEGER, previous, 0_aint, 6, MPI_INTEGER, window)
    call MPI_Win_fence(0, window)
    wanted(5, 2:4, ::3) = reshape(theirs(:, 1, 1), [3, 2])
    CHECK(all(got == wanted))
    call MPI_Win_free(window)

    call clear()
    call get_command_argument(1, path)
    call MPI_File_open(WORLD, path, MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_set_view(file, origin + 80*rank, MPI_INTEGER, MPI_INTEGER, "external32", MPI_INFO_NULL)
    call MPI_File_write_all_begin(file, mine(2, :, :), 20, MPI_INTEGER)
    call MPI_File_write_all_end(file, mine(2, :, :), MPI_STATUS_IGNORE)
    call MPI_File_iread_at(file, origin, got(6, :, :), 20, MPI_INTEGER, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    wanted(6, :, :) = mine(2, :, :)
    CHECK(all(got == wanted))
    call MPI_File_close(file)
  end subroutine window_and_file

  subroutine mistakes()
    type(MPI_Win) :: window
    call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN)
    call MPI_Send(mine(1, :, 1), 6, MPI_INTEGER, next, 0, WORLD, e)
    CHECK(failure() == MPI_ERR_BUFFER)
    call MPI_Win_create(mine(1, :, 1), 20_aint, 4, MPI_INFO_NULL, WORLD, window, e)
    CHECK(failure() == MPI_ERR_BUFFER .and. window == MPI_WIN_NULL)
  end subroutine mistakes

end program sections
