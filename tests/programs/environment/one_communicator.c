/* More threads than an engine has places for wait on one communicator, each in its way, while another polls for them
 * and goes. */
#include "threads.h"

enum { LISTENERS = 70, TALKS = 4, BUSY = LISTENERS, ANSWER };

static int listen_in_way(int way, int tag) {
    int value = -1, has_come = 0;
    MPI_Request request;
    MPI_Message message;
    if (way == 0) MPI_Probe(MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    if (way <= 1) MPI_Recv(&value, 1, MPI_INT, previous, tag, WORLD, MPI_STATUS_IGNORE);
    if (way == 2) {
        MPI_Mprobe(previous, tag, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&value, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    }
    if (way >= 3) {
        MPI_Recv_init(&value, 1, MPI_INT, previous, tag, WORLD, &request);
        MPI_Start(&request);
        if (way == 3) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
        if (way == 4) MPI_Waitany(1, &request, &(int){0}, MPI_STATUS_IGNORE);
        while (way == 5 && !has_come) MPI_Test(&request, &has_come, MPI_STATUS_IGNORE);
        MPI_Request_free(&request);
    }
    return value;
}

static void *listen_and_answer(void *argument) {
    int tag = (intptr_t)argument;
    for (int talk = 0; talk < TALKS; talk++) {
        int value = listen_in_way((tag + talk) % (tag < 6 ? 6 : 5), tag);
        EQUAL(value, talk * LISTENERS + tag);
        MPI_Ssend(&value, 1, MPI_INT, previous, ANSWER, WORLD);
    }
    return NULL;
}

/* Enough calls in a row to earn the lock's bias, which the listeners then have to end. */
static void keep_busy(void) {
    for (int i = 0, value; i < 600; i++) {
        MPI_Sendrecv(&i, 1, MPI_INT, rank, BUSY, &value, 1, MPI_INT, rank, BUSY, WORLD, MPI_STATUS_IGNORE);
        EQUAL(value, i);
    }
}

int main(void) {
    pthread_t threads[LISTENERS];
    start_at(MPI_THREAD_MULTIPLE);
    for (intptr_t i = 0; i < LISTENERS; i++) EQUAL(pthread_create(&threads[i], NULL, listen_and_answer, (void *)i), 0);
    for (int talk = 0; talk < TALKS; talk++) {
        int sum = 0;
        for (int tag = 0; tag < LISTENERS; tag++) {
            int value = talk * LISTENERS + tag;
            MPI_Send(&value, 1, MPI_INT, next, tag, WORLD);
            sum += value;
            if (tag % 16 == 0) keep_busy();
        }
        for (int i = 0, value; i < LISTENERS; i++) {
            MPI_Recv(&value, 1, MPI_INT, next, ANSWER, WORLD, MPI_STATUS_IGNORE);
            sum -= value;
        }
        EQUAL(sum, 0);
    }
    for (int i = 0; i < LISTENERS; i++) pthread_join(threads[i], NULL);
    return finish();
}
