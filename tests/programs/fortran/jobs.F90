! Spawning, with its arrays of strings, and sessions and partitioned messages.
#include "check.inc"

program jobs
  use check
  implicit none
  HANDLE(MPI_Comm) :: parent

  call start()
  call MPI_Comm_get_parent(parent, e)
  if (parent == MPI_COMM_NULL) then
    call spawn()
#ifndef PEER
    call session()
#endif
#ifndef BEFORE_MPI_4
    call partitions()
#endif
    call finish()
  else
    call report_arguments()
    call MPI_Finalize(e)
  end if

contains

  subroutine report_arguments()
    character(len=20) :: line, word
    integer :: i, length
    line = ""
    do i = 1, command_argument_count()
      call get_command_argument(i, word, length)
      line = trim(line)//word(:length)//"|"
    end do
    call MPI_Allgather(line, len(line), MPI_CHARACTER, word, 0, MPI_CHARACTER, parent, e)
    call MPI_Comm_disconnect(parent, e)
  end subroutine report_arguments

  subroutine expect(children, wanted)
    HANDLE(MPI_Comm), intent(inout) :: children
    character(len=*), intent(in) :: wanted(:)
    character(len=20) :: lines(size(wanted))
    call MPI_Allgather(wanted, 0, MPI_CHARACTER, lines, len(lines), MPI_CHARACTER, children, e)
    CHECK(all(lines == wanted))
    call MPI_Comm_disconnect(children, e)
  end subroutine expect

  subroutine spawn()
    character(len=1000) :: commands(2)
    character(len=6) :: arguments(2, 3)
    HANDLE(MPI_Comm) :: children
    integer :: codes(2)

    call get_command_argument(0, commands(1))
    commands(2) = commands(1)
    arguments(1, :) = [" a b  ", "longer", "      "]
    arguments(2, :) = ["c", " ", " "]
    call MPI_Comm_spawn(commands(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, children, MPI_ERRCODES_IGNORE, e)
    call expect(children, [" "])
    ! Only the root's strings count.
    if (rank /= 0) arguments = "xxxxxx"
    call MPI_Comm_spawn(commands(1), arguments(1, :), 1, MPI_INFO_NULL, 0, WORLD, children, codes, e)
    call expect(children, ["a b|longer|"])
    codes = -1
    call MPI_Comm_spawn_multiple(2, commands, arguments, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, WORLD, children, &
                                 codes, e)
    CHECK(all(codes == MPI_SUCCESS))
    call expect(children, ["a b|longer|", "c|         "])
    call MPI_Comm_spawn_multiple(1, commands, MPI_ARGVS_NULL, [1], [MPI_INFO_NULL], 0, WORLD, children, codes, e)
    call expect(children, [" "])
  end subroutine spawn

#ifndef PEER
  subroutine session()
    HANDLE(MPI_Session) :: own
    HANDLE(MPI_Group) :: group
    character(len=MPI_MAX_PSET_NAME_LEN) :: name
    integer :: length, members

    call MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, own, e)
    length = 0
    call MPI_Session_get_nth_pset(own, MPI_INFO_NULL, 0, length, name, e)
    call MPI_Session_get_nth_pset(own, MPI_INFO_NULL, 0, length, name, e)
    CHECK(name == "mpi://WORLD" .and. length == len_trim(name))
    call MPI_Group_from_session_pset(own, name, group, e)
    call MPI_Group_size(group, members, e)
    CHECK(members == ranks)
    call MPI_Group_free(group, e)
    call MPI_Session_finalize(own, e)
    CHECK(own == MPI_SESSION_NULL)
  end subroutine session
#endif

#ifndef BEFORE_MPI_4
  subroutine partitions()
    integer(MPI_COUNT_KIND), parameter :: each = 2
    integer, asynchronous :: sent(4), got(4)
    HANDLE(MPI_Request) :: requests(2)

    sent = rank + [1, 2, 3, 4]
    call MPI_Psend_init(sent, 2, each, MPI_INTEGER, next, 0, WORLD, MPI_INFO_NULL, requests(1), e)
    call MPI_Precv_init(got, 2, each, MPI_INTEGER, previous, 0, WORLD, MPI_INFO_NULL, requests(2), e)
    call MPI_Startall(2, requests, e)
    call MPI_Pready_list(2, [1, 0], requests(1), e)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, e)
    call MPI_F_sync_reg(got)
    CHECK(all(got == previous + [1, 2, 3, 4]))
    call MPI_Request_free(requests(1), e)
    call MPI_Request_free(requests(2), e)
  end subroutine partitions
#endif

end program jobs
