! A vibrating membrane on a grid of ranks, checked against the exact answer.
!
!   mpifort -O2 examples/wave.f90 -o wave && mpiexec -n 4 ./wave
!
! Each rank holds a block of the membrane with a rim of its neighbours' values. A row of the block has gaps in memory,
! and mpi_f08 sends it as it lies.
program wave
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  implicit none(type, external)

  integer, parameter :: points = 200, steps = 400
  ! The square of the cells that a wave crosses in a step.
  real(real64), parameter :: courant = 0.25_real64
  real(real64), parameter :: angle = acos(-1.0_real64)/(points + 1)

  type(MPI_Comm) :: grid
  integer :: ranks, rank, lengths(2), place(2), first(2), last(2), m, n, i, j, step
  real(real64), allocatable, asynchronous :: now(:, :)
  real(real64), allocatable :: before(:, :), start(:, :)
  real(real64) :: frequency, error

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  lengths = 0
  call MPI_Dims_create(ranks, 2, lengths)
  call MPI_Cart_create(MPI_COMM_WORLD, 2, lengths, [.false., .false.], .true., grid)
  call MPI_Comm_rank(grid, rank)
  call MPI_Cart_coords(grid, rank, 2, place)
  first = place*points/lengths + 1
  last = (place + 1)*points/lengths
  m = last(1) - first(1) + 1
  n = last(2) - first(2) + 1

  ! A standing wave keeps its shape, and swings with a frequency that is known.
  start = reshape([((sin(2*angle*i)*sin(3*angle*j), i=first(1), last(1)), j=first(2), last(2))], [m, n])
  frequency = acos(1 - courant*(2 - cos(2*angle) - cos(3*angle)))
  allocate (now(0:m + 1, 0:n + 1), source=0.0_real64)
  now(1:m, 1:n) = start
  before = start*cos(frequency)

  do step = 1, steps
    call exchange_rims()
    call advance()
  end do

  error = maxval(abs(now(1:m, 1:n) - start*cos(steps*frequency)))
  call MPI_Allreduce(MPI_IN_PLACE, error, 1, MPI_REAL8, MPI_MAX, grid)
  if (rank == 0) print "(i0, a, i0, a, es8.1, 2a)", steps, " steps on ", ranks, " ranks; largest error", error, ": ", &
    trim(merge("correct", "WRONG  ", error < 1e-9_real64))
  call MPI_Comm_free(grid)
  call MPI_Finalize()

contains

  subroutine exchange_rims()
    type(MPI_Request) :: requests(8)
    integer :: up, down, left, right

    call MPI_Cart_shift(grid, 0, 1, up, down)
    call MPI_Cart_shift(grid, 1, 1, left, right)
    call MPI_Irecv(now(0, 1:n), n, MPI_REAL8, up, 0, grid, requests(1))
    call MPI_Irecv(now(m + 1, 1:n), n, MPI_REAL8, down, 0, grid, requests(2))
    call MPI_Irecv(now(1:m, 0), m, MPI_REAL8, left, 0, grid, requests(3))
    call MPI_Irecv(now(1:m, n + 1), m, MPI_REAL8, right, 0, grid, requests(4))
    call MPI_Isend(now(1, 1:n), n, MPI_REAL8, up, 0, grid, requests(5))
    call MPI_Isend(now(m, 1:n), n, MPI_REAL8, down, 0, grid, requests(6))
    call MPI_Isend(now(1:m, 1), m, MPI_REAL8, left, 0, grid, requests(7))
    call MPI_Isend(now(1:m, n), m, MPI_REAL8, right, 0, grid, requests(8))
    call MPI_Waitall(8, requests, MPI_STATUSES_IGNORE)
  end subroutine exchange_rims

  subroutine advance()
    real(real64) :: after(m, n)

    after = (2 - 4*courant)*now(1:m, 1:n) - before &
            + courant*(now(:m - 1, 1:n) + now(2:, 1:n) + now(1:m, :n - 1) + now(1:m, 2:))
    before = now(1:m, 1:n)
    now(1:m, 1:n) = after
  end subroutine advance

end program wave
