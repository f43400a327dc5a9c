/* The ranks are one job, on the hosts that the argument spells, such as AABB, and their messages cross the link. With a
 * second argument, the job then aborts with that code. */
#include "link.h"

int main(int argc, char **argv) {
    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Comm host;
    int neighbours = 0, sum;
    CHECK(argc >= 2);
    const char *hosts = argv[1];
    long long before = received_by("eth0");
    start();
    EQUAL(size, strlen(hosts));
    EQUAL(name[ASK(MPI_Get_processor_name, name) - 1], hosts[rank]);
    for (int i = 0; i < size; i++) neighbours += hosts[i] == hosts[rank];
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    EQUAL(ASK(MPI_Comm_size, host), neighbours);
    MPI_Comm_free(&host);
    pass_round(8);
    pass_round(MIB);
    if (hosts[previous] != hosts[rank]) CHECK(received_by("eth0") - before > MIB);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    EQUAL(sum, size * (size - 1) / 2);
    if (argc > 2 && rank == 0) MPI_Abort(WORLD, atoi(argv[2]));
    if (argc > 2) MPI_Barrier(WORLD);
    return finish();
}
