/* An operation moves while its rank waits on another communicator, whichever thread has started it. */
#include "check.h"
#include <pthread.h>

enum { COMMUNICATORS = 6, ROUNDS = 300, LONG = 3 * MIB };
static MPI_Comm comms[COMMUNICATORS];
static MPI_Request requests[2 * COMMUNICATORS];
static pthread_barrier_t meeting;
static char *data[COMMUNICATORS];

static void exchange(MPI_Comm comm, int rounds) {
    for (int round = 0, got; round < rounds; round++) {
        MPI_Sendrecv(&round, 1, MPI_INT, next, 1, &got, 1, MPI_INT, previous, 1, comm, MPI_STATUS_IGNORE);
        EQUAL(got, round);
    }
}

/* It uses its communicator alone for a while, posts a receive, and then keeps out of MPI. */
static void *post_and_stay_away(void *number) {
    intptr_t i = (intptr_t)number;
    exchange(comms[i], ROUNDS);
    if (rank == 0) MPI_Irecv(data[i], LONG, MPI_BYTE, 1, 0, comms[i], &requests[i]);
    pthread_barrier_wait(&meeting);
    pthread_barrier_wait(&meeting);
    return NULL;
}

static void beside_absent_threads(int keeps_busy) {
    pthread_t threads[COMMUNICATORS];
    for (intptr_t i = 0; i < COMMUNICATORS; i++) pthread_create(&threads[i], NULL, post_and_stay_away, (void *)i);
    pthread_barrier_wait(&meeting);
    if (rank == 1) {
        for (int i = 0; i < COMMUNICATORS; i++) {
            fill(data[i], LONG, i + keeps_busy);
            MPI_Ssend(data[i], LONG, MPI_BYTE, 0, 0, comms[i]);
        }
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
    } else {
        /* None of these calls has to wait. */
        for (int done = !keeps_busy; !done; MPI_Iprobe(1, 2, WORLD, &done, MPI_STATUS_IGNORE))
            MPI_Sendrecv(NULL, 0, MPI_BYTE, 0, 3, NULL, 0, MPI_BYTE, 0, 3, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
        MPI_Waitall(COMMUNICATORS, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < COMMUNICATORS; i++) CHECK(is_filled(data[i], LONG, i + keeps_busy));
    }
    pthread_barrier_wait(&meeting);
    for (int i = 0; i < COMMUNICATORS; i++) pthread_join(threads[i], NULL);
}

static void in_one_array(int way) {
    int got[COMMUNICATORS], index, flag, indices[2 * COMMUNICATORS], sent = 7 + way;
    for (int i = 0; i < COMMUNICATORS; i++) {
        MPI_Irecv(&got[i], 1, MPI_INT, previous, 4, comms[i], &requests[2 * i]);
        MPI_Issend(&sent, 1, MPI_INT, next, 4, comms[(i + rank) % COMMUNICATORS], &requests[2 * i + 1]);
    }
    if (way == 0) MPI_Waitall(LENGTH(requests), requests, MPI_STATUSES_IGNORE);
    for (flag = way != 1; !flag;) MPI_Testall(LENGTH(requests), requests, &flag, MPI_STATUSES_IGNORE);
    for (index = 0; way == 2 && index != MPI_UNDEFINED;)
        MPI_Waitany(LENGTH(requests), requests, &index, MPI_STATUS_IGNORE);
    for (index = 0; way == 3 && index != MPI_UNDEFINED;)
        MPI_Testsome(LENGTH(requests), requests, &index, indices, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COMMUNICATORS; i++) EQUAL(got[i], sent);
}

/* Each of two requests on different communicators ends only by progress on its own. */
static void any_of_two(void) {
    for (int first = 0, index; first < 2; first++) {
        for (int i = 0; i < 2 && rank == 0; i++) MPI_Irecv(data[i], LONG, MPI_BYTE, 1, 6, comms[i], &requests[i]);
        for (int i = 0; i < 2; i++) {
            if (rank == 1) {
                MPI_Ssend(data[i], LONG, MPI_BYTE, 0, 6, comms[i ^ first]);
                MPI_Recv(NULL, 0, MPI_BYTE, 0, 6, WORLD, MPI_STATUS_IGNORE);
            } else {
                MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
                EQUAL(index, i ^ first);
                MPI_Send(NULL, 0, MPI_BYTE, 1, 6, WORLD);
            }
        }
    }
}

/* Other libraries let the ranks order these two differently. */
static void made_in_either_order(void) {
    MPI_Comm made[2];
    if (rank == 0) MPI_Comm_idup(WORLD, &made[0], &requests[0]);
    MPI_Comm_dup(WORLD, &made[1]);
    if (rank == 1) MPI_Comm_idup(WORLD, &made[0], &requests[0]);
    wait_for(&requests[0]);
    for (int i = 0; i < 2; i++) exchange(made[i], 3), MPI_Comm_free(&made[i]);
}

/* A request that has been freed still has its data sent by the end. */
static void until_the_end(void) {
    MPI_Message message;
    if (rank == 0) {
        fill(data[0], LONG, 9);
        MPI_Isend(data[0], LONG, MPI_BYTE, 1, 5, comms[1], &requests[0]);
        MPI_Request_free(&requests[0]);
    } else {
        MPI_Mprobe(0, 5, comms[1], &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(data[0], LONG, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        CHECK(is_filled(data[0], LONG, 9));
    }
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    pthread_barrier_init(&meeting, NULL, COMMUNICATORS + 1);
    for (int i = 0; i < COMMUNICATORS; i++) {
        if (i % 2)
            MPI_Comm_dup(i > 3 ? comms[0] : WORLD, &comms[i]);
        else
            MPI_Comm_split(WORLD, 0, 0, &comms[i]);
        data[i] = zeroed(LONG, 1);
    }
    for (int way = 0; way < 4; way++) in_one_array(way);
    for (int keeps_busy = 0; keeps_busy < 2; keeps_busy++) beside_absent_threads(keeps_busy);
    for (int way = 0; way < 4; way++) in_one_array(way);
    any_of_two();
    made_in_either_order();
    until_the_end();
    return finish();
}
