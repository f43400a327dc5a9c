/* A rank that has talked to all others keeps no memory for each. */
#include "check.h"
#include <malloc.h>

static size_t in_use(void) {
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

int main(void) {
    static char out[60 * KIB], in[60 * KIB];
    start();
    size_t before = in_use();
    for (int away = 1; away < size; away++) {
        int to = (rank + away) % size, from = (rank + size - away) % size;
        fill(out, sizeof out, rank);
        MPI_Sendrecv(out, sizeof out, MPI_BYTE, to, 0, in, sizeof in, MPI_BYTE, from, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(in, sizeof in, from));
    }
    MPI_Barrier(WORLD);
    CHECK(in_use() < before + MIB);
    return finish();
}
