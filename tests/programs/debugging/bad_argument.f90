! Sends to a rank that there is none of.
program bad_argument
    use mpi_f08, only: MPI_COMM_WORLD, MPI_Finalize, MPI_Init, MPI_INTEGER, MPI_Send
    implicit none (type, external)
    integer :: data(1)

    data = 0
    call MPI_Init()
    call MPI_Send(data, 1, MPI_INTEGER, 77, 0, MPI_COMM_WORLD)
    call MPI_Finalize()
end program bad_argument
