/* What the tests of dynamic processes share. */
#include "check.h"

static inline MPI_Comm parent(void) {
    MPI_Comm comm;
    MPI_Comm_get_parent(&comm);
    return comm;
}

/* Every pair of ranks swaps a short and a long message, and all count themselves. */
static inline void exercise(MPI_Comm comm) {
    int me = ASK(MPI_Comm_rank, comm), one = 1, all = 0;
    int others = ASK(MPI_Comm_test_inter, comm) ? ASK(MPI_Comm_remote_size, comm) : ASK(MPI_Comm_size, comm);
    for (int bytes = 3; bytes < MIB; bytes *= 300) {
        char *out = zeroed(bytes, 1), *in = zeroed(bytes, 1);
        MPI_Request *sends = zeroed(others, sizeof *sends);
        fill(out, bytes, me);
        for (int to = 0; to < others; to++) MPI_Isend(out, bytes, MPI_BYTE, to, bytes, comm, &sends[to]);
        for (int count = 0; count < others; count++) {
            MPI_Status status;
            MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, bytes, comm, &status);
            CHECK(is_filled(in, bytes, status.MPI_SOURCE));
        }
        MPI_Waitall(others, sends, MPI_STATUSES_IGNORE);
        free(sends), free(out), free(in);
    }
    for (int round = 0; round < 6; round++) MPI_Allreduce(&one, &all, 1, MPI_INT, MPI_SUM, comm);
    EQUAL(all, others);
}

static inline int finish_quietly(void) { return MPI_Finalize(); }
