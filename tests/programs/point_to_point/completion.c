/* The wait, test and get-status families, on pending, complete, inactive and null requests. */
#include "check.h"

enum { N = 4 };
static MPI_Request requests[N];
static MPI_Status statuses[N];
static int got[N], indices[N], done, which;

/* Slot 0 stays null. */
static void post(void) {
    requests[0] = MPI_REQUEST_NULL;
    for (int i = 1; i < N; i++) MPI_Irecv(&got[i], 1, MPI_INT, previous, i, WORLD, &requests[i]);
}

static void release(int tag) {
    MPI_Barrier(WORLD);
    MPI_Send((int[]){100 + tag}, 1, MPI_INT, next, tag, WORLD);
}

static void check_first_result(int tag, int index) {
    EQUAL(index, tag);
    EQUAL(statuses[0].MPI_TAG, tag);
    EQUAL(got[tag], 100 + tag);
    got[tag] = 0;
}

static void check_pending(void) {
    MPI_Testall(N, requests, &done, statuses);
    CHECK(!done);
    MPI_Request_get_status_all(N, requests, &done, statuses);
    CHECK(!done);
    MPI_Testany(N, requests, &which, &done, statuses);
    CHECK(!done && which == MPI_UNDEFINED);
    MPI_Testsome(N, requests, &done, indices, statuses);
    EQUAL(done, 0);
}

static void check_nothing_active(void) {
    MPI_Waitany(N, requests, &which, statuses);
    CHECK(which == MPI_UNDEFINED && statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[0].MPI_TAG == MPI_ANY_TAG);
    MPI_Testany(N, requests, &which, &done, statuses);
    CHECK(done && which == MPI_UNDEFINED);
    MPI_Waitsome(N, requests, &done, indices, statuses);
    EQUAL(done, MPI_UNDEFINED);
    MPI_Testsome(N, requests, &done, indices, statuses);
    EQUAL(done, MPI_UNDEFINED);
    MPI_Test(&requests[1], &done, statuses);
    CHECK(done && ASK(MPI_Get_count, statuses, MPI_INT) == 0 && !ASK(MPI_Test_cancelled, statuses));
}

static void one_by_one(int blocking) {
    post();
    check_pending();
    release(3);
    for (done = 0; !done;) MPI_Request_get_status_any(N, requests, &which, &done, statuses);
    CHECK(which == 3 && requests[3] != MPI_REQUEST_NULL);
    blocking ? MPI_Waitany(N, requests, &which, statuses) : MPI_Testany(N, requests, &which, &done, statuses);
    check_first_result(3, which);
    check_pending();

    release(1);
    for (done = 0; !done;) MPI_Request_get_status_some(N, requests, &done, indices, statuses);
    MPI_Testall(N, requests, &done, statuses);
    CHECK(!done && requests[1] != MPI_REQUEST_NULL);
    (blocking ? MPI_Waitsome : MPI_Testsome)(N, requests, &done, indices, statuses);
    EQUAL(done, 1);
    check_first_result(1, indices[0]);

    release(2);
    if (blocking) MPI_Waitall(N, requests, statuses);
    for (done = blocking; !done;) MPI_Testall(N, requests, &done, statuses);
    CHECK(statuses[2].MPI_TAG == 2 && statuses[2].MPI_SOURCE == previous && statuses[0].MPI_TAG == MPI_ANY_TAG);
    for (int i = 0; i < N; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
    check_nothing_active();
}

int main(void) {
    start();
    one_by_one(1);
    one_by_one(0);
    MPI_Recv_init(got, 1, MPI_INT, previous, 0, WORLD, &requests[1]);
    check_nothing_active();
    MPI_Request_free(&requests[1]);

    /* A send whose request is freed still arrives. */
    static char out[MIB], in[MIB];
    fill(out, MIB, rank);
    MPI_Isend(out, MIB, MPI_BYTE, next, 0, WORLD, requests);
    MPI_Request_free(requests);
    MPI_Recv(in, MIB, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(is_filled(in, MIB, previous));
    return finish();
}
