// Each rank prints a line in C and one in C++, and flushes neither. Then the job ends as the first argument says.
#include <csignal>
#include <cstdio>
#include <iostream>
#include <mpi.h>
#include <string>
#include <unistd.h>

int main(int argc, char **argv) {
    std::string ending = argc > 1 ? argv[1] : "";
    int rank, size;
    if (ending == "abort_unsynced") std::ios::sync_with_stdio(false);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::printf("first of %d\n", rank);
    std::cout << "second of " << rank << '\n';
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1) {
        if (ending.find("abort") == 0) MPI_Abort(MPI_COMM_WORLD, 3);
        // Hydra drops what its other hosts have yet to pass on.
        if (ending == "late_crash") sleep(1);
        if (ending == "crash" || ending == "late_crash") std::raise(SIGKILL);
        // mpiexec passes this on to the ranks.
        if (ending == "interrupt") kill(getppid(), SIGINT);
        if (ending != "deadlock") pause();
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
