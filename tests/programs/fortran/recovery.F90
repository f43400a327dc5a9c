! The last rank dies, and the others go through each call of the extension for fault tolerance.
#include "check.inc"

program recovery
  use check
#if defined(F08)
  use mpi_f08_ext
#elif defined(MODULE)
  use mpi_ext
#endif
  implicit none
#ifdef HEADER
  include "mpif-ext.h"
#endif
  HANDLE(MPI_Comm), asynchronous :: smaller, same
  HANDLE(MPI_Group) :: dead
  HANDLE(MPI_Request) :: request
  integer, asynchronous :: flag
  integer(aint) :: tolerates
  integer :: count
  logical :: holds

  call start()
  call MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Comm_get_attr(WORLD, MPIX_FT, tolerates, holds, e)
  CHECK(holds .and. tolerates == 1)
  if (next == 0) stop
  flag = 12 + rank
  call MPIX_Comm_agree(WORLD, flag, e)
  CHECK(failure() == MPIX_ERR_PROC_FAILED .and. flag == 12)
  call MPIX_Comm_get_failed(WORLD, dead, e)
  call MPI_Group_size(dead, count, e)
  CHECK(count == 1)
  call MPI_Group_free(dead, e)
  call MPIX_Comm_ack_failed(WORLD, 0, count, e)
  call MPIX_Comm_failure_get_acked(WORLD, dead, e)
  CHECK(count == 0 .and. dead == MPI_GROUP_EMPTY)
  call MPIX_Comm_failure_ack(WORLD, e)
  flag = 6 + rank
  call MPIX_Comm_iagree(WORLD, flag, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  CHECK(e == MPI_SUCCESS .and. flag == 6)

  call MPIX_Comm_ishrink(WORLD, smaller, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  if (rank == 0) call MPIX_Comm_revoke(smaller, e)
  call MPI_Barrier(smaller, e)
  CHECK(failure() == MPIX_ERR_REVOKED)
  call MPIX_Comm_is_revoked(smaller, holds, e)
  call MPIX_Comm_shrink(smaller, same, e)
  call MPI_Allreduce(1, count, 1, MPI_INTEGER, MPI_SUM, same, e)
  CHECK(holds .and. count == ranks - 1)
  call finish()
end program recovery
