/* Lets a rank wake rank 0 outside MPI. Both must be on one host. */
#include "check.h"
#include <signal.h>

static int sleeper;

/* In place of start(). */
static inline sigset_t start_with_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    start();
    sleeper = getpid();
    MPI_Bcast(&sleeper, 1, MPI_INT, 0, WORLD);
    return signals;
}

static inline void wake_rank_0(void) { kill(sleeper, SIGUSR1); }
