/* Sends that find no room go out later, though the only thread that is still in MPI fell asleep before they began. */
#include "check.h"
#include <pthread.h>

enum { MESSAGES = 10, BYTES = 60000 };
static char data[BYTES];

static void *await_answer(void *unused) {
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        pthread_t sleeper;
        MPI_Request sends[MESSAGES];
        fill(data, BYTES, 1);
        pthread_create(&sleeper, NULL, await_answer, NULL);
        usleep(150000);
        for (int i = 0; i < MESSAGES; i++) MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, WORLD, &sends[i]);
        pthread_join(sleeper, NULL);
        MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    } else {
        usleep(300000);
        for (int i = 0; i < MESSAGES; i++) MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(data, BYTES, 1));
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
    }
    return finish();
}
