/* The host of eight ranks seems to be what KEEL_TOPOLOGY says. With `large` that is two packages, each with two NUMA
 * nodes that have a cache, two cores and four hardware threads. With `small` it is one CPU. */
#include "check.h"

/* How many ranks share a resource with this one, which must be its neighbours in order. */
static int sharing(const char *resource) {
    MPI_Info info;
    MPI_Comm part;
    CONTEXT("%s.", resource);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_hw_resource_type", resource);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &part);
    MPI_Info_free(&info);
    if (part == MPI_COMM_NULL) return 0;
    int ranks = ASK(MPI_Comm_size, part);
    EQUAL(ASK(MPI_Comm_rank, part), rank % ranks);
    MPI_Comm_free(&part);
    return ranks;
}

static int packets_of_a_scatter(void) {
    static char out[8][8 * KIB], in[8 * KIB];
    MPI_T_pvar_session session;
    MPI_T_pvar_handle sent;
    unsigned long long count;
    ASK(MPI_T_init_thread, MPI_THREAD_SINGLE);
    MPI_T_pvar_session_create(&session);
    int index = ASK(MPI_T_pvar_get_index, "shm_messages_sent", MPI_T_PVAR_CLASS_COUNTER);
    ASK(MPI_T_pvar_handle_alloc, session, index, NULL, &sent);
    MPI_T_pvar_start(session, sent);
    MPI_Scatter(out, sizeof in, MPI_BYTE, in, sizeof in, MPI_BYTE, 0, WORLD);
    MPI_T_pvar_read(session, sent, &count);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    return count;
}

int main(int argc, char **argv) {
    int is_large = argc == 2 && strcmp(argv[1], "large") == 0;
    start();
    /* With a CPU for each rank it takes no message. On a crowded host the root sends to all. */
    int packets = packets_of_a_scatter();
    if (rank == 0) EQUAL(packets, is_large ? 0 : 7);
    EQUAL(sharing("hwloc://PU"), is_large ? 0 : 8);
    if (is_large) {
        EQUAL(sharing("hwloc://Package"), 4);
        EQUAL(sharing("hwloc://NUMANode"), 2);
        EQUAL(sharing("hwloc://L3Cache"), 2);
        EQUAL(sharing("hwloc://Core"), 1);
    }
    return finish();
}
