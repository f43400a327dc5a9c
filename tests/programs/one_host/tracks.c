/* A duplicate with mpi_assert_no_any_tag spreads its messages over the engines by their tags. */
#include "check.h"
#include <mpi-ext.h>
#include <pthread.h>

#define HINT "mpi_assert_no_any_tag"
#define IGNORE MPI_STATUS_IGNORE
enum { THREADS = 3, TAGS = 7, LONG = 300 * KIB };
static MPI_Comm comm;

static MPI_Info hinting(const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, HINT, value);
    return info;
}

static void duplicate(int asserts, int blocks) {
    MPI_Info info = hinting(asserts ? "true" : "false");
    MPI_Request request = MPI_REQUEST_NULL;
    if (blocks)
        MPI_Comm_dup_with_info(WORLD, info, &comm);
    else
        MPI_Comm_idup_with_info(WORLD, info, &comm, &request);
    wait_for(&request);
    MPI_Info_free(&info);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
}

/* One message round the ring, by one of the ways to send and to receive. */
static void pass_on(int way, int tag, int bytes, int seed) {
    char *out = zeroed(bytes, 1), *in = zeroed(bytes, 1);
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status;
    MPI_Message message;
    fill(out, bytes, seed + rank);
    if (way == 0) {
        MPI_Irecv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, tag, comm, &requests[0]);
        MPI_Ssend(out, bytes, MPI_BYTE, next, tag, comm);
    } else if (way == 1) {
        MPI_Issend(out, bytes, MPI_BYTE, next, tag, comm, &requests[0]);
        MPI_Probe(previous, tag, comm, &status);
        EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
        MPI_Recv(in, bytes, MPI_BYTE, previous, tag, comm, IGNORE);
    } else if (way == 2) {
        MPI_Bsend(out, bytes, MPI_BYTE, next, tag, comm);
        MPI_Mprobe(previous, tag, comm, &message, IGNORE);
        MPI_Imrecv(in, bytes, MPI_BYTE, &message, &requests[0]);
    } else {
        MPI_Recv_init(in, bytes, MPI_BYTE, previous, tag, comm, &requests[0]);
        MPI_Send_init(out, bytes, MPI_BYTE, next, tag, comm, &requests[1]);
        MPI_Startall(2, requests);
    }
    EQUAL(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK(is_filled(in, bytes, seed + previous));
    for (int i = 0; i < 2 && way == 3; i++) MPI_Request_free(&requests[i]);
    free(out), free(in);
}

static void *converse(void *argument) {
    int tag = *(int *)argument;
    for (int round = 0; round < 40; round++) pass_on(round % 4, tag, round % 5 ? 8 * round : LONG, 10 * tag + round);
    return NULL;
}

static void threads_with_a_tag_each(void) {
    pthread_t threads[THREADS];
    int tags[THREADS];
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        EQUAL(pthread_create(&threads[i], NULL, converse, &tags[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

/* Each tag's messages keep their order, and a wait for one tag lets the others move. */
static void one_thread_with_many_tags(void) {
    static char out[TAGS][2][LONG], in[TAGS][2][LONG];
    MPI_Request sends[TAGS][2];
    for (int tag = 0; tag < TAGS; tag++)
        for (int i = 0; i < 2; i++) {
            fill(out[tag][i], LONG, 2 * tag + i);
            MPI_Isend(out[tag][i], i ? 8 : LONG, MPI_BYTE, next, tag, comm, &sends[tag][i]);
        }
    for (int tag = TAGS - 1; tag >= 0; tag--)
        for (int i = 0; i < 2; i++) {
            MPI_Recv(in[tag][i], LONG, MPI_BYTE, previous, tag, comm, IGNORE);
            CHECK(is_filled(in[tag][i], i ? 8 : LONG, 2 * tag + i));
        }
    MPI_Waitall(2 * TAGS, sends[0], MPI_STATUSES_IGNORE);
}

/* An even rank sends under one tag and receives under another. So do the odd ones, the other way round. */
static void two_tags_in_one_call(void) {
    static char out[LONG], in[LONG];
    int peer = (rank ^ 1) < size ? rank ^ 1 : MPI_PROC_NULL, own = rank % 2;
    MPI_Request request = MPI_REQUEST_NULL;
    fill(out, LONG, rank);
    for (int way = 0; way < 2; way++) {
        memset(in, 0, LONG);
        if (way == 0)
            MPI_Sendrecv(out, LONG, MPI_BYTE, peer, own, in, LONG, MPI_BYTE, peer, !own, comm, IGNORE);
        else
            MPI_Isendrecv(out, LONG, MPI_BYTE, peer, own, in, LONG, MPI_BYTE, peer, !own, comm, &request);
        wait_for(&request);
        CHECK(peer == MPI_PROC_NULL || is_filled(in, LONG, peer));
    }
    int got = -1, other = -1, sent = 5;
    MPI_Request requests[2];
    MPI_Isend(&sent, 1, MPI_INT, rank, 1, comm, &requests[0]);
    MPI_Irecv(&other, 1, MPI_INT, rank, 0, comm, &requests[1]);
    MPI_Sendrecv(&rank, 1, MPI_INT, rank, 0, &got, 1, MPI_INT, rank, 1, comm, IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(got == sent && other == rank);
}

static void requests_that_get_no_message(void) {
    for (int tag = 0; tag < TAGS; tag++) {
        MPI_Request request;
        MPI_Status status;
        MPI_Recv_init(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag, comm, &request);
        MPI_Start(&request);
        MPI_Wait(&request, &status);
        EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
        MPI_Request_free(&request);
        MPI_Irecv(NULL, 0, MPI_BYTE, previous, TAGS + tag, comm, &request);
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    }
}

static void the_assertion_cannot_be_taken_back(void) {
    MPI_Info info = hinting("false");
    MPI_Request request;
    char value[8];
    int length = sizeof value, flag;
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, HINT, &length, value, &flag);
    MPI_Info_free(&info);
    CHECK(flag && !strcmp(value, "true"));
    FAILS(MPI_Recv(NULL, 0, MPI_BYTE, previous, MPI_ANY_TAG, comm, IGNORE), MPI_ERR_TAG);
    FAILS(MPI_Irecv(NULL, 0, MPI_BYTE, previous, MPI_ANY_TAG, comm, &request), MPI_ERR_TAG);
    FAILS(MPI_Iprobe(previous, MPI_ANY_TAG, comm, &flag, IGNORE), MPI_ERR_TAG);
}

static void a_revocation_reaches_every_tag(void) {
    MPI_Request requests[TAGS];
    for (int tag = 0; tag < TAGS; tag++) MPI_Irecv(NULL, 0, MPI_BYTE, previous, tag, comm, &requests[tag]);
    if (rank == 0) MPIX_Comm_revoke(comm);
    for (int tag = 0; tag < TAGS; tag++) FAILS(MPI_Wait(&requests[tag], IGNORE), MPIX_ERR_REVOKED);
    for (int tag = 0; tag < TAGS; tag++) FAILS(MPI_Ssend(NULL, 0, MPI_BYTE, next, tag, comm), MPIX_ERR_REVOKED);
}

/* The other ranks free the communicator with a receive posted, and go on to use its ids again. */
static void a_revocation_reaches_a_freed_communicator(void) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm old = comm;
    if (rank != 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, 1, old, &request);
        MPI_Comm_free(&old);
    }
    for (int i = 0; i < 600; i++) {
        duplicate(1, 1);
        MPI_Comm_free(&comm);
    }
    if (rank == 0) {
        MPIX_Comm_revoke(old);
        MPI_Comm_free(&old);
    } else {
        FAILS(MPI_Wait(&request, IGNORE), MPIX_ERR_REVOKED);
    }
}

/* Its sends have no requests, so only the call can wait for them. */
static void disconnecting_waits_for_every_tag(void) {
    char *out = zeroed(LONG, TAGS), *in = zeroed(LONG, TAGS);
    MPI_Request request;
    fill(out, LONG * TAGS, rank);
    for (int tag = 0; tag < TAGS; tag++) {
        MPI_Isend(out + tag * LONG, LONG, MPI_BYTE, next, tag, comm, &request);
        MPI_Request_free(&request);
        MPI_Irecv(in + tag * LONG, LONG, MPI_BYTE, previous, tag, comm, &request);
        MPI_Request_free(&request);
    }
    MPI_Comm_disconnect(&comm);
    CHECK(is_filled(in, LONG * TAGS, previous));
    free(out), free(in);
}

static void one_rank_takes_any_tag(int blocks) {
    duplicate(rank != 0, blocks);
    for (int tag = 0; tag < TAGS && rank == 1; tag++) MPI_Send(NULL, 0, MPI_BYTE, 0, tag, comm);
    for (int tag = 0; tag < TAGS && rank == 0; tag++) {
        MPI_Status status;
        EQUAL(MPI_Recv(NULL, 0, MPI_BYTE, 1, MPI_ANY_TAG, comm, &status), MPI_SUCCESS);
        EQUAL(status.MPI_TAG, tag);
    }
    MPI_Comm_free(&comm);
}

int main(void) {
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int blocks = 0; blocks < 2; blocks++) {
        duplicate(1, blocks);
        threads_with_a_tag_each();
        one_thread_with_many_tags();
        two_tags_in_one_call();
        requests_that_get_no_message();
        the_assertion_cannot_be_taken_back();
        disconnecting_waits_for_every_tag();
        one_rank_takes_any_tag(blocks);
    }
    duplicate(1, 1);
    a_revocation_reaches_a_freed_communicator();
    duplicate(1, 1);
    a_revocation_reaches_every_tag();
    MPI_Comm_free(&comm);
    return finish();
}
