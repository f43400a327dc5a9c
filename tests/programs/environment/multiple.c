/* Threads that call MPI at once, and that block in it until another thread acts. */
#include "threads.h"
#include <stdatomic.h>

enum { ROUNDS = 100, EACH = 500 };
static MPI_Comm comms[THREADS];
static atomic_int seen[THREADS * EACH];
static MPI_Request shared;

static void *mixed(void *argument) {
    int me = (intptr_t)argument, flag;
    char *out = zeroed(100 * KIB, 1), *in = zeroed(100 * KIB, 1);
    MPI_Is_thread_main(&flag);
    CHECK(!flag);
    for (int round = 0; round < ROUNDS; round++) {
        int bytes = (int[]){8, 41, 5000, 100 * KIB}[(round + me) % 4], sum = me + round;
        MPI_Datatype type;
        MPI_Comm comm;
        MPI_Type_contiguous(bytes, MPI_BYTE, &type);
        MPI_Type_commit(&type);
        fill(out, bytes, rank + sum);
        MPI_Sendrecv(out, 1, type, next, me, in, 1, type, previous, me, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(in, bytes, previous + sum));
        MPI_Type_free(&type);
        MPI_Comm_dup(comms[me], &comm);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, round % 2 ? comm : comms[me]);
        EQUAL(sum, size * (me + round));
        MPI_Comm_free(&comm);
    }
    free(out);
    free(in);
    return NULL;
}

static void *share_a_queue(void *argument) {
    for (int i = 0; i < EACH; i++) {
        int out = (intptr_t)argument * EACH + i, in;
        MPI_Request send;
        MPI_Message message;
        MPI_Issend(&out, 1, MPI_INT, next, 9, WORLD, &send);
        MPI_Mprobe(MPI_ANY_SOURCE, 9, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv(&in, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
        seen[in]++;
        wait_for(&send);
    }
    return NULL;
}

static int query(void *state, MPI_Status *status) { return (void)state, MPI_Status_set_cancelled(status, 0); }
static int release(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

/* The pauses let the waiting threads fall asleep, with no other rank to wake them. */
static void *wake_each_other(void *argument) {
    int me = (intptr_t)argument, value = 0;
    MPI_Request request = shared;
    if (me % 2) usleep(30000 * me);
    if (me == 0) wait_for(&request);
    if (me == 1) MPI_Grequest_complete(request);
    if (me == 2) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    if (me == 3) MPI_Ssend(&me, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    EQUAL(value, me == 2 ? 3 : 0);
    return NULL;
}

static void *wait_for_a_cancel(void *argument) {
    MPI_Request request = shared;
    MPI_Status status;
    if ((intptr_t)argument == 0) {
        MPI_Wait(&request, &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    } else if ((intptr_t)argument == 1) {
        usleep(30000);
        MPI_Cancel(&request);
    }
    return NULL;
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(WORLD, &comms[i]);
    in_threads(mixed);
    in_threads(share_a_queue);
    for (int i = 0; i < LENGTH(seen); i++) EQUAL(seen[i], 1);
    MPI_Grequest_start(query, release, cancel, NULL, &shared);
    in_threads(wake_each_other);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &shared);
    in_threads(wait_for_a_cancel);
    for (int i = 0; i < THREADS; i++) MPI_Comm_free(&comms[i]);
    return finish();
}
