/* Ranks order a barrier and a non-blocking collective differently. The standard forbids that, but mpi4py's tests do it.
 */
#include "check.h"

int main(void) {
    start();
    MPI_Comm comm;
    MPI_Request request;
    int one = 1, all = 0;
    MPI_Comm_dup(WORLD, &comm);
    if (rank > 0) MPI_Barrier(comm);
    MPI_Iallreduce(&one, &all, 1, MPI_INT, MPI_SUM, comm, &request);
    if (rank == 0) MPI_Barrier(comm);
    wait_for(&request);
    EQUAL(all, size);
    MPI_Comm_free(&comm);
    return finish();
}
