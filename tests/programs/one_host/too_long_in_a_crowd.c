/* Where ranks share CPUs, a long block goes as a message and a short one on the board. A rank that expects a short one
 * must still hear of a long one, and no rank may wait for one that is in another call. */
#include "check.h"

enum { RANKS = 18, SHORT = 8, LONG = 100 * KIB };
static char out[RANKS * LONG], in[RANKS * LONG];

int main(void) {
    start();
    EQUAL(size, RANKS);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int shorts[RANKS], longs[RANKS], starts[RANKS];
    for (int i = 0; i < RANKS; i++) shorts[i] = SHORT, longs[i] = LONG, starts[i] = i * LONG;
    int at_root = rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS, elsewhere = rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE;

    FAILS(MPI_Scatter(out, LONG, MPI_BYTE, in, rank == 0 ? LONG : SHORT, MPI_BYTE, 0, WORLD), elsewhere);
    FAILS(MPI_Gather(out, rank == 0 ? SHORT : LONG, MPI_BYTE, in, SHORT, MPI_BYTE, 0, WORLD), at_root);
    FAILS(MPI_Scatterv(out, longs, starts, MPI_BYTE, in, rank == 0 ? LONG : SHORT, MPI_BYTE, 0, WORLD), elsewhere);
    FAILS(MPI_Gatherv(out, rank == 0 ? SHORT : LONG, MPI_BYTE, in, shorts, starts, MPI_BYTE, 0, WORLD), at_root);

    int is_last = rank == RANKS - 1;
    FAILS(MPI_Allreduce(out, in, is_last ? 2 * LONG : LONG, MPI_BYTE, MPI_BOR, WORLD), MPI_ERR_NOT_SAME);
    FAILS(MPI_Scan(out, in, is_last ? LONG : RANKS * LONG, MPI_BYTE, MPI_BOR, WORLD),
          is_last ? MPI_ERR_TRUNCATE : MPI_SUCCESS);

    MPI_Request request;
    if (rank == 0) MPI_Iallgather(out, SHORT, MPI_BYTE, in, SHORT, MPI_BYTE, WORLD, &request);
    if (rank != 0) MPI_Ialltoall(out, LONG, MPI_BYTE, in, LONG, MPI_BYTE, WORLD, &request);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NOT_SAME);

    fill(out, RANKS * LONG, 7);
    EQUAL(MPI_Scatter(out, LONG, MPI_BYTE, in, LONG, MPI_BYTE, 0, WORLD), MPI_SUCCESS);
    CHECK(memcmp(in, out + rank * LONG, LONG) == 0);
    return finish();
}
