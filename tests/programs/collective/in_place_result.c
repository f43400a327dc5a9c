/* A long all-gather needs no second copy of its result. */
#include "check.h"
#include <sys/resource.h>

enum { EACH = 16 * MIB };

static long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

/* With `varied` it is MPI_Allgatherv, and the blocks lie in reverse. */
static void gather(MPI_Comm comm, int varied, char *own, char *all) {
    int blocks = ASK(MPI_Comm_test_inter, comm) ? ASK(MPI_Comm_remote_size, comm) : size, counts[size], places[size];
    for (int i = 0; i < blocks; i++) counts[i] = EACH, places[i] = (varied ? blocks - 1 - i : i) * EACH;
    memset(own, 1 + ASK(MPI_Comm_rank, comm), EACH);
    memset(all, -1, (size_t)size * EACH);
    long before = peak_bytes();
    if (varied) MPI_Allgatherv(own, EACH, MPI_BYTE, all, counts, places, MPI_BYTE, comm);
    if (!varied) MPI_Allgather(own, EACH, MPI_BYTE, all, EACH, MPI_BYTE, comm);
    CHECK(peak_bytes() - before < 3 * EACH / 2);
    for (int i = 0; i < blocks; i++) CHECK(all[places[i]] == 1 + i && all[places[i] + EACH - 1] == 1 + i);
}

int main(void) {
    MPI_Comm half, inter;
    start();
    char *own = zeroed(EACH, 1), *all = zeroed(size, EACH);
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    for (int varied = 0; varied < 2; varied++) gather(WORLD, varied, own, all), gather(inter, varied, own, all);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
    free(own), free(all);
    return finish();
}
