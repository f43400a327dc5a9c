/* Loopback carries the bytes of every kind of call between two ranks, or with an argument none of them.
 * A shared window is memory either way. */
#include "link.h"

enum { N = MIB / sizeof(int), ROUNDS = 100, LEAST_FRAME = 40 };
static int out[N], in[N], exposed[N], uses_network;

/* Both ranks make the call, which must move at least so many bytes. */
#define CARRIES(bytes, ...)                                                                                            \
    do {                                                                                                               \
        CONTEXT("%s", #__VA_ARGS__);                                                                                   \
        long long before = received_by("lo");                                                                          \
        MPI_Barrier(WORLD);                                                                                            \
        __VA_ARGS__;                                                                                                   \
        MPI_Barrier(WORLD);                                                                                            \
        long long carried = received_by("lo") - before;                                                                \
        CHECK(uses_network ? carried >= (bytes) : carried == 0);                                                       \
    } while (0)
#define EACH_CARRIES(...) CARRIES(ROUNDS *LEAST_FRAME, for (int i = 0; i < ROUNDS; i++) __VA_ARGS__)

static void access_window(MPI_Win win, const int *base) {
    MPI_Win_lock_all(0, win);
    CARRIES(2 * MIB, MPI_Put(out, N, MPI_INT, next, 0, N, MPI_INT, win), MPI_Win_flush(next, win));
    CHECK(is_filled(base, MIB, previous));
    CARRIES(2 * MIB, MPI_Get(in, N, MPI_INT, next, 0, N, MPI_INT, win), MPI_Win_flush(next, win));
    CHECK(is_filled(in, MIB, rank));
    CARRIES(2 * MIB, MPI_Accumulate(out, N, MPI_INT, next, 0, N, MPI_INT, MPI_BXOR, win), MPI_Win_flush(next, win));
    EACH_CARRIES(MPI_Fetch_and_op(&size, in, MPI_INT, next, 0, MPI_SUM, win), MPI_Win_flush(next, win));
    CHECK(base[0] == ROUNDS * size && base[N - 1] == 0);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

static void share_window(void) {
    MPI_Comm host;
    MPI_Win win;
    MPI_Aint bytes;
    int unit, *mine, *theirs;
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    EQUAL(ASK(MPI_Comm_size, host), size);
    MPI_Win_allocate_shared(MIB, 1, MPI_INFO_NULL, host, &mine, &win);
    MPI_Win_shared_query(win, next, &bytes, &unit, &theirs);
    fill(theirs, MIB, rank);
    MPI_Win_fence(0, win);
    CHECK(is_filled(mine, MIB, previous));
    MPI_Win_free(&win);
    MPI_Comm_free(&host);
}

int main(int argc, char **argv) {
    MPI_Win win;
    int *base;
    (void)argv;
    uses_network = argc == 1;
    start();
    fill(out, MIB, rank);
    CARRIES(2 * MIB, pass_round(MIB));
    EACH_CARRIES(pass_round(8));

    CARRIES(MIB, MPI_Bcast(rank ? in : out, N, MPI_INT, 0, WORLD));
    CARRIES(MIB, MPI_Allreduce(out, in, N, MPI_INT, MPI_BXOR, WORLD));
    CARRIES(MIB, MPI_Alltoall(out, N / 2, MPI_INT, in, N / 2, MPI_INT, WORLD));
    EACH_CARRIES(MPI_Barrier(WORLD));
    EACH_CARRIES(MPI_Bcast(in, 1, MPI_INT, i % 2, WORLD));
    EACH_CARRIES(MPI_Allreduce(out, in, 1, MPI_INT, MPI_MAX, WORLD));

    MPI_Win_allocate(MIB, sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
    access_window(win, base);
    MPI_Win_create(exposed, MIB, sizeof(int), MPI_INFO_NULL, WORLD, &win);
    access_window(win, exposed);
    share_window();
    return finish();
}
