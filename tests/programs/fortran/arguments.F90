! Arguments that differ between Fortran and C: constants known by address, positions, logicals, strings and handles.
#include "check.inc"

program arguments
  use check
  implicit none

  call start()
  call special_buffers()
  call requests()
  call arrays_of_types()
  call topologies()
  call strings()
  call finish()

contains

  subroutine special_buffers()
    integer, volatile :: total, sent, received
    integer(aint) :: address(1)
    HANDLE(MPI_Datatype) :: absolute
    logical :: all_true(2)

    total = rank + 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, WORLD, e)
    CHECK(total == ranks*(ranks + 1)/2)
    call MPI_Allreduce([.true., rank /= 0], all_true, 2, MPI_LOGICAL, MPI_LAND, WORLD, e)
    CHECK(all_true(1) .and. .not. all_true(2))

    sent = 10*rank
    call MPI_Get_address(sent, address(1), e)
    call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
    call MPI_Type_commit(absolute, e)
    call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, next, 7, received, 1, MPI_INTEGER, previous, 7, WORLD, &
                      MPI_STATUS_IGNORE, e)
    CHECK(received == 10*previous)
    CHECK(FIELD(MPI_STATUS_IGNORE, MPI_TAG) /= 7)
#ifndef PEER
    CHECK(MPI_Aint_diff(MPI_Aint_add(address(1), 12_aint), address(1)) == 12)
#endif
    call MPI_Type_free(absolute, e)
    CHECK(absolute == MPI_DATATYPE_NULL)
  end subroutine special_buffers

  subroutine requests()
    integer, parameter :: many = 300
    HANDLE(MPI_Request) :: pending(many)
    STATUS_OF(status)
    STATUSES_OF(statuses, many)
    integer, asynchronous :: got(many)
    integer :: i, which, count, done(many)
    logical :: flag

    do i = 1, many
      call MPI_Irecv(got(i), 1, MPI_INTEGER, previous, i, WORLD, pending(i), e)
    end do
    call MPI_Testany(many, pending, which, flag, status, e)
    CHECK(.not. flag .and. which == MPI_UNDEFINED)
    call MPI_Barrier(WORLD, e)

    call MPI_Send(-1, 1, MPI_INTEGER, next, 1, WORLD, e)
    call MPI_Waitany(many, pending, which, status, e)
    call MPI_Get_count(status, MPI_INTEGER, count, e)
    CHECK(which == 1 .and. pending(1) == MPI_REQUEST_NULL .and. count == 1)
    CHECK(FIELD(status, MPI_SOURCE) == previous .and. FIELD(status, MPI_TAG) == 1)
    call MPI_Barrier(WORLD, e)

    call MPI_Send(-many, 1, MPI_INTEGER, next, many, WORLD, e)
    call MPI_Waitsome(many, pending, count, done, statuses, e)
    CHECK(count == 1 .and. done(1) == many .and. FIELD_AT(statuses, 1, MPI_TAG) == many)
    call MPI_Barrier(WORLD, e)

    do i = 2, many - 1
      call MPI_Send(-i, 1, MPI_INTEGER, next, i, WORLD, e)
    end do
    call MPI_Waitall(many, pending, MPI_STATUSES_IGNORE, e)
    CHECK(all(got == [(-i, i=1, many)]) .and. all(pending == MPI_REQUEST_NULL))
    call MPI_Waitsome(many, pending, count, done, statuses, e)
    CHECK(count == MPI_UNDEFINED)
  end subroutine requests

  subroutine arrays_of_types()
    HANDLE(MPI_Datatype) :: types(ranks), unused(1), record, parts(2)
    HANDLE(MPI_Request) :: request
    integer, asynchronous :: blocks(ranks), ones(ranks), offsets(ranks)
    integer :: i, integers(3)
    integer(aint) :: addresses(2)

    types = MPI_INTEGER
    unused = MPI_DATATYPE_NULL
    ones = 1
    offsets = [(4*i, i=0, ranks - 1)]
    blocks = [(100*rank + i, i=0, ranks - 1)]
    call MPI_Ialltoallw(MPI_IN_PLACE, ones, offsets, unused, blocks, ones, offsets, types, WORLD, request, e)
    call MPI_Wait(request, MPI_STATUS_IGNORE, e)
    CHECK(all(blocks == [(100*i + rank, i=0, ranks - 1)]))

#if defined(MODULE) && !defined(PEER)
    call MPI_Alltoallw(MPI_IN_PLACE, 0, 0, MPI_DATATYPE_NULL, blocks, ones, offsets, types, WORLD, e)
    CHECK(all(blocks == [(100*rank + i, i=0, ranks - 1)]))
#endif

    call MPI_Type_create_struct(2, [1, 3], [0_aint, 8_aint], [MPI_INTEGER, MPI_REAL], record, e)
    call MPI_Type_get_contents(record, 3, 2, 2, integers, addresses, parts, e)
    CHECK(all(integers == [2, 1, 3]) .and. addresses(2) == 8 .and. parts(1) == MPI_INTEGER .and. parts(2) == MPI_REAL)
    call MPI_Type_free(record, e)
  end subroutine arrays_of_types

  subroutine topologies()
    HANDLE(MPI_Comm) :: grid, graph
    HANDLE(MPI_Datatype) :: types(2)
    integer :: lengths(2), place(2), inward, outward, got(1)
    logical :: periodic(2), weighted

    call MPI_Cart_create(WORLD, 2, [ranks, 1], [.false., .true.], .false., grid, e)
    call MPI_Cart_get(grid, 2, lengths, periodic, place, e)
    CHECK(all(periodic .eqv. [.false., .true.]) .and. all(place == [rank, 0]))
    call MPI_Comm_free(grid, e)

    call MPI_Dist_graph_create_adjacent(WORLD, 1, [previous], MPI_UNWEIGHTED, 1, [next], MPI_UNWEIGHTED, &
                                        MPI_INFO_NULL, .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, inward, outward, weighted, e)
    CHECK(inward == 1 .and. .not. weighted)
    types = MPI_INTEGER
    call MPI_Neighbor_alltoallw([-1, rank], [1], [4_aint], types, got, [1], [0_aint], types, graph, e)
    CHECK(got(1) == previous)
    call MPI_Comm_free(graph, e)

    call MPI_Dist_graph_create_adjacent(WORLD, 0, got, MPI_WEIGHTS_EMPTY, 0, got, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, &
                                        .false., graph, e)
    call MPI_Dist_graph_neighbors_count(graph, inward, outward, weighted, e)
    CHECK(weighted)
    call MPI_Comm_free(graph, e)
  end subroutine topologies

  subroutine strings()
    HANDLE(MPI_Info) :: info
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=MPI_MAX_INFO_KEY) :: key
    character(len=8) :: text
    integer :: length
    logical :: found

    call MPI_Comm_set_name(WORLD, " a name  ", e)
    name = repeat("x", len(name))
    call MPI_Comm_get_name(WORLD, name, length, e)
    CHECK(name == " a name" .and. length == 7)
#ifndef PEER
    call MPI_Comm_set_name(WORLD, repeat("n", len(name)), e)
    call MPI_Comm_get_name(WORLD, name, length, e)
    CHECK(name == repeat("n", len(name)) .and. length == len(name))
#endif

    call MPI_Info_create(info, e)
    call MPI_Info_set(info, "  colour ", " deep blue  ", e)
    call MPI_Info_get_nthkey(info, 0, key, e)
    CHECK(key == "colour")
    call MPI_Info_get_valuelen(info, "colour", length, found, e)
    CHECK(found .and. length == 9)
    call MPI_Info_get(info, "colour", len(text), text, found, e)
    CHECK(found .and. text == "deep blu")
    call MPI_Info_get(info, "shape", len(text), text, found, e)
    CHECK(.not. found)
#ifndef BEFORE_MPI_4
    length = 0
    call MPI_Info_get_string(info, "colour", length, text, found, e)
    CHECK(found .and. length == 9)
    length = 3
    call MPI_Info_get_string(info, "colour", length, text, found, e)
    CHECK(found .and. length == 9 .and. text == "dee")
#endif
    call MPI_Info_free(info, e)
  end subroutine strings

end program arguments
