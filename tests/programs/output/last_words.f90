! Each rank prints two lines, and flushes neither. Then the last one aborts.
program last_words
  use mpi_f08, only: MPI_Abort, MPI_Barrier, MPI_COMM_WORLD, MPI_Comm_rank, MPI_Comm_size, MPI_Finalize, MPI_Init
  implicit none(type, external)
  integer :: rank, ranks

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  print "(a, i0)", "first of ", rank, "second of ", rank
  call MPI_Barrier(MPI_COMM_WORLD)
  if (rank == ranks - 1) call MPI_Abort(MPI_COMM_WORLD, 3)
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Finalize()
end program last_words
