/* A tool that defines MPI_ functions sees the program's calls, and none of the library's own. */
#include "check.h"

static int sends, receives, reductions;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm, MPI_Status *status) {
    receives++;
    return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

int MPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op, MPI_Comm comm) {
    reductions++;
    return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

int main(void) {
    MPI_Comm comm;
    int got = -1;
    start();
    EQUAL(MPI_Pcontrol(1, "ignored"), MPI_SUCCESS);
    MPI_Comm_split(WORLD, 0, 0, &comm);
    pass_round(MIB);
    if (rank == 0) MPI_Send(&size, 1, MPI_INT, 1, 0, comm);
    if (rank == 1) MPI_Recv(&got, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &got, 1, MPI_INT, MPI_MAX, comm);
    MPI_Allreduce_c(MPI_IN_PLACE, &got, 1, MPI_INT, MPI_SUM, comm);
    EQUAL(got, size * size);
    MPI_Comm_free(&comm);
    finish();
    CHECK(sends == (rank == 0) && receives == (rank == 1) && reductions == 1);
    return 0;
}
