! A wavefront sweep, as transport codes make: from each corner of a grid of ranks in turn, a plane at a time. Each cell
! adds what its two upwind neighbours hold, so it ends with the number of paths from the corner, which is known.
#include "check.inc"

program sweep
  use, intrinsic :: iso_fortran_env, only: int64
  use check
  implicit none
  integer, parameter :: side = 4, planes = 6
  integer(int64), parameter :: prime = 1000000007
  HANDLE(MPI_Comm) :: own, grid, lines(2)
  integer :: lengths(2), place(2), axis, corner
  integer(int64) :: total

  call start()
  call MPI_Comm_dup(WORLD, own, e)
  lengths = 0
  call MPI_Dims_create(ranks, 2, lengths, e)
  call MPI_Cart_create(own, 2, lengths, [.false., .false.], .true., grid, e)
  do axis = 1, 2
    call MPI_Cart_sub(grid, [1, 2] == axis, lines(axis), e)
    call MPI_Comm_rank(lines(axis), place(axis), e)
  end do

  do corner = 0, 3
    total = sweep_from([merge(1, -1, btest(corner, 0)), merge(1, -1, btest(corner, 1))])
    do axis = 1, 2
      call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER8, MPI_SUM, lines(axis), e)
    end do
    CHECK(modulo(total, prime) == modulo(planes*(planes + 1)/2*(choose(side*sum(lengths), side*lengths(1)) - 1), prime))
  end do
  call finish()

contains

  ! The sum of this rank's cells. Plane k starts with k in the corner.
  integer(int64) function sweep_from(steps) result(cells)
    integer, intent(in) :: steps(2)
    integer(int64) :: faces(side, 2)
    integer :: upwind(2), downwind(2), plane, i, j, d

    do d = 1, 2
      call MPI_Cart_shift(lines(d), 0, steps(d), upwind(d), downwind(d), e)
    end do
    cells = 0
    do plane = 1, planes
      faces = 0
      if (all(upwind == MPI_PROC_NULL)) faces(1, 1) = plane
      do d = 1, 2
        call MPI_Recv(faces(1, d), side, MPI_INTEGER8, upwind(d), plane, lines(d), MPI_STATUS_IGNORE, e)
      end do
      do j = 1, side
        do i = 1, side
          faces(j, 1) = modulo(faces(j, 1) + faces(i, 2), prime)
          faces(i, 2) = faces(j, 1)
          cells = cells + faces(j, 1)
        end do
      end do
      do d = 1, 2
        call MPI_Send(faces(1, d), side, MPI_INTEGER8, downwind(d), plane, lines(d), e)
      end do
    end do
  end function sweep_from

  ! The paths to all cells of an m by n grid number choose(m + n, m) - 1.
  integer(int64) function choose(n, k)
    integer, intent(in) :: n, k
    integer(int64) :: row(0:n)
    integer :: i
    row = 0
    row(0) = 1
    do i = 1, n
      row(1:) = modulo(row(1:) + row(:n - 1), prime)
    end do
    choose = row(k)
  end function choose

end program sweep
