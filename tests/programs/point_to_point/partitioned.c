/* Partitions go in any order, from any thread, and the two sides may cut the data differently. */
#include "check.h"
#include <pthread.h>

enum { SENT = 12, RECEIVED = 8 };
static MPI_Request sending, receiving;

static void *ready_some(void *unused) {
    EQUAL(MPI_Pready_list(4, (int[]){11, 6, 7, 9}, sending), MPI_SUCCESS);
    return unused;
}

static void pass(int unit) {
    int bytes = unit * SENT * RECEIVED;
    char *out = zeroed(bytes, 1), *in = zeroed(bytes, 1);
    MPI_Status status;
    pthread_t thread;
    C(MPI_Psend_init)(out, SENT, bytes / SENT, MPI_BYTE, next, 4, WORLD, MPI_INFO_NULL, &sending);
    C(MPI_Precv_init)(in, RECEIVED, bytes / RECEIVED, MPI_BYTE, previous, 4, WORLD, MPI_INFO_NULL, &receiving);
    CHECK(ASK(MPI_Parrived, receiving, 0));
    FAILS(MPI_Pready(0, sending), MPI_ERR_REQUEST);
    for (int round = 0; round < 3; round++) {
        fill(out, bytes, rank + round);
        MPI_Startall(2, (MPI_Request[]){sending, receiving});
        MPI_Pready_range(0, 1, sending);
        while (bytes && !ASK(MPI_Parrived, receiving, 0)) continue;
        CHECK(is_filled(in, bytes / RECEIVED, previous + round) && !ASK(MPI_Parrived, receiving, 1));
        FAILS(MPI_Request_free(&sending), MPI_ERR_REQUEST);
        FAILS(MPI_Pready(1, sending), MPI_ERR_ARG);
        FAILS(MPI_Pready(SENT, sending), MPI_ERR_ARG);
        FAILS(MPI_Pready(0, receiving), MPI_ERR_REQUEST);
        MPI_Barrier(WORLD);
        pthread_create(&thread, NULL, ready_some, NULL);
        MPI_Pready(10, sending), MPI_Pready(8, sending), MPI_Pready_range(2, 5, sending);
        wait_for(&sending);
        EQUAL(MPI_Wait(&receiving, &status), MPI_SUCCESS);
        pthread_join(thread, NULL);
        CHECK(is_filled(in, bytes, previous + round) && status.MPI_SOURCE == previous && status.MPI_TAG == 4);
        EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
    }
    MPI_Request_free(&sending), MPI_Request_free(&receiving);
    free(out), free(in);
}

/* Requests pair in the order in which they were made, and not with ordinary messages. */
static void pair_in_order(void) {
    int out[] = {1, 2, 3}, in[] = {0, 0, 0};
    MPI_Request all[4];
    for (int i = 0; i < 2; i++) {
        MPI_Psend_init(out + i, 1, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &all[i]);
        MPI_Precv_init(in + i, 1, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &all[2 + i]);
    }
    MPI_Startall(4, all);
    MPI_Pready(0, all[1]), MPI_Pready(0, all[0]);
    MPI_Sendrecv(out + 2, 1, MPI_INT, next, 0, in + 2, 1, MPI_INT, previous, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(4, all, MPI_STATUSES_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    for (int i = 0; i < 4; i++) MPI_Request_free(&all[i]);
    FAILS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, all), MPI_ERR_RANK);
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    return_errors();
    pass(0), pass(1), pass(20 * KIB);
    pair_in_order();
    return finish();
}
