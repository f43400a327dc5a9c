/* A ready send whose receive is posted while the sender is still in MPI_Init. Nothing orders the two. */
#include "check.h"
#include <signal.h>

/* The rank runs for some microseconds at a time. Those grow, so that a slow machine gets on too. */
static void dawdle(int signal) {
    static unsigned turns;
    (void)signal, usleep(1000), ualarm(20 + turns++ / 16, 0);
}

int main(void) {
    if (!strcmp(getenv("KEEL_RANK"), "0")) signal(SIGALRM, dawdle), dawdle(0);
    start();
    signal(SIGALRM, SIG_IGN);
    int value = 0;
    if (rank == 0) MPI_Rsend(&value, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return finish();
}
