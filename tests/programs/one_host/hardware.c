/* Two ranks bind themselves to the two CPUs that they may use first, which a made-up topology puts in two cores. */
#include "check.h"
#include <sched.h>

static int split_size(int type, const char *key, const char *value, char *chosen) {
    MPI_Info info;
    MPI_Comm part;
    int len = 40, members = 0;
    MPI_Info_create(&info);
    if (key) MPI_Info_set(info, key, value);
    MPI_Comm_split_type(WORLD, type, 0, info, &part);
    if (chosen) CHECK(ASK(MPI_Info_get_string, info, "mpi_hw_resource_type", &len, chosen));
    if (part != MPI_COMM_NULL) members = ASK(MPI_Comm_size, part), MPI_Comm_free(&part);
    MPI_Info_free(&info);
    return members;
}

static int guided(const char *level) {
    return split_size(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", level, NULL);
}

static int is_within(const char *level) {
    MPI_Info info;
    char value[10];
    int len = sizeof value;
    MPI_Get_hw_resource_info(&info);
    CHECK(ASK(MPI_Info_get_string, info, level, &len, value));
    MPI_Info_free(&info);
    return !strcmp(value, "true");
}

int main(void) {
    setenv("HWLOC_SYNTHETIC", "package:1 core:256 pu:1", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    start();
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    CHECK(CPU_COUNT(&cpus) >= 2 && is_within("hwloc://Package") && !is_within("hwloc://Core"));
    EQUAL(guided("hwloc://Core"), 0);
    for (int cpu = 0, seen = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && seen++ != rank) CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);

    char chosen[40];
    CHECK(is_within("hwloc://Core"));
    CHECK(guided("hwloc://Core") == 1 && guided("Package") == 2 && guided("mpi_shared_memory") == 2 && !guided("moon"));
    EQUAL(split_size(MPI_COMM_TYPE_HW_UNGUIDED, NULL, NULL, chosen), 1);
    CHECK(!strcmp(chosen, "hwloc://Core"));
    EQUAL(split_size(rank ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, NULL, NULL, NULL), !rank);
    EQUAL(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://WORLD", NULL), 2);
    EQUAL(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF", NULL), 1);
    int type = rank ? MPI_UNDEFINED : MPI_COMM_TYPE_RESOURCE_GUIDED;
    EQUAL(split_size(type, "mpi_pset_name", "mpi://WORLD", NULL), !rank);
    return finish();
}
