/* Threads fill an attached buffer to its last byte, while it still counts a message that has since been received. */
#include "check.h"
#include <pthread.h>

enum { THREADS = 4, BYTES = 65 * KIB, ROUNDS = 4000 };
static char data[BYTES], attached[THREADS * (BYTES + MPI_BSEND_OVERHEAD)];
static pthread_barrier_t gate;

static void send_with_others(void) {
    pthread_barrier_wait(&gate);
    EQUAL(MPI_Bsend(data, BYTES, MPI_BYTE, 1, 0, WORLD), MPI_SUCCESS);
    pthread_barrier_wait(&gate);
}

static void *help(void *unused) {
    for (int round = 0; round < ROUNDS; round++) send_with_others();
    return unused;
}

/* Rank 1 takes the messages only once all of them are sent. */
static void deliver(int messages) {
    MPI_Barrier(WORLD);
    for (int i = 0; i < rank * messages; i++) MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

int main(void) {
    pthread_t helpers[THREADS - 1];
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Buffer_attach(attached, sizeof attached);
    pthread_barrier_init(&gate, NULL, THREADS);
    for (int i = 0; rank == 0 && i < LENGTH(helpers); i++) pthread_create(&helpers[i], NULL, help, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        if (rank == 0) MPI_Bsend(data, BYTES, MPI_BYTE, 1, 0, WORLD);
        deliver(1);
        if (rank == 0) send_with_others();
        deliver(THREADS);
    }
    for (int i = 0; rank == 0 && i < LENGTH(helpers); i++) pthread_join(helpers[i], NULL);
    return finish();
}
