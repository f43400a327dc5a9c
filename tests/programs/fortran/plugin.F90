! A library that uses the constants which MPI knows by their addresses.
! allow(C092)
subroutine use_sentinels(is_right) bind(C)
  use, intrinsic :: iso_c_binding, only: c_int
#if defined(F08)
  use mpi_f08
#elif defined(MODULE)
  use mpi
#endif
  implicit none
#ifdef HEADER
  include "mpif.h"
#endif
  integer(c_int), intent(out) :: is_right
#ifdef F08
  type(MPI_Datatype) :: absolute
  type(MPI_Comm) :: graph
#else
  integer :: absolute, graph
#endif
  integer(MPI_ADDRESS_KIND) :: address(1)
  integer, volatile :: total, got
  integer :: ranks, degrees(2), e
  logical :: is_weighted

  total = 1
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, e)

  call MPI_Get_address(total, address(1), e)
  call MPI_Type_create_hindexed(1, [1], address, MPI_INTEGER, absolute, e)
  call MPI_Type_commit(absolute, e)
  call MPI_Sendrecv(MPI_BOTTOM, 1, absolute, 0, 7, got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF, MPI_STATUS_IGNORE, e)
  call MPI_Type_free(absolute, e)

  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 1, [0], MPI_UNWEIGHTED, 1, [0], MPI_UNWEIGHTED, MPI_INFO_NULL, &
                                      .false., graph, e)
  call MPI_Dist_graph_neighbors_count(graph, degrees(1), degrees(2), is_weighted, e)
  call MPI_Comm_free(graph, e)
#ifdef F08
  if (MPI_STATUS_IGNORE%MPI_TAG == 7) got = -1
#else
  if (MPI_STATUS_IGNORE(MPI_TAG) == 7) got = -1
#endif
  is_right = merge(1, 0, got == ranks .and. .not. is_weighted)
end subroutine use_sentinels
