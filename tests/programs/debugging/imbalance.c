/* Rank 1 is slow. The others wait for it in a collective, or with the argument `messages` in a receive. */
#include "check.h"

static double out[512], in[512];

static void step(int by_messages) {
    if (rank == 1) usleep(20000);
    if (!by_messages) MPI_Allreduce(out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int to = 0; by_messages && rank == 1 && to < size; to++)
        if (to != 1) MPI_Send(out, 512, MPI_DOUBLE, to, 0, WORLD);
    if (by_messages && rank != 1) MPI_Recv(in, 512, MPI_DOUBLE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

static void exchange(void);

int main(int argc, char **argv) {
    start();
    for (int i = 0; i < 10; i++) step(argc > 1 && !strcmp(argv[1], "messages"));
    MPI_Pcontrol(0);
    MPI_Bcast(out, 1, MPI_DOUBLE, 0, WORLD);
    MPI_Pcontrol(1);
    exchange();
    return finish();
}

#line 7 "<img src=x onerror=alert(1)>&amp;\"</td>.c"
static void exchange(void) {
    EQUAL(MPI_Sendrecv(out, 2, MPI_DOUBLE, next, 1, in, 2, MPI_DOUBLE, previous, 1, WORLD, MPI_STATUS_IGNORE), 0);
}
