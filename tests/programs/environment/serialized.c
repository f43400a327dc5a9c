/* Threads that take turns in MPI, each completing what another has started. */
#include "threads.h"

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static MPI_Request pending = MPI_REQUEST_NULL;
static int step, sum;

static void *take_turns(void *unused) {
    for (int round = 0; round < 30; round++) {
        pthread_mutex_lock(&turn);
        wait_for(&pending);
        EQUAL(sum, step * size);
        sum = ++step;
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &pending);
        pass_round(step * 700);
        pthread_mutex_unlock(&turn);
        sched_yield();
    }
    return unused;
}

int main(void) {
    int level;
    start_at(MPI_THREAD_SERIALIZED);
    MPI_Query_thread(&level);
    EQUAL(level, MPI_THREAD_SERIALIZED);
    in_threads(take_turns);
    wait_for(&pending);
    return finish();
}
