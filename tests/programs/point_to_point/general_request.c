/* The callbacks of a generalised request run when the standard says, and may call MPI. */
#include "check.h"

struct calls {
    int queried, freed, cancelled, result;
};

static int query(void *state, MPI_Status *status) {
    struct calls *calls = state;
    calls->queried++;
    MPI_Status_set_source(status, 4);
    MPI_Status_set_tag(status, 5);
    MPI_Status_set_elements(status, MPI_INT, 6);
    MPI_Status_set_cancelled(status, calls->cancelled);
    return MPI_SUCCESS;
}

static int release(void *state) {
    struct calls *calls = state;
    calls->freed++;
    return calls->result;
}

static int cancel(void *state, int complete) {
    ((struct calls *)state)->cancelled = !complete;
    return MPI_SUCCESS;
}

int main(void) {
    struct calls calls = {0};
    MPI_Request request;
    MPI_Status status;
    int done;
    start();
    return_errors();
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Test(&request, &done, &status);
    CHECK(!done && !calls.queried);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    EQUAL(calls.freed, 0);
    MPI_Wait(&request, &status);
    CHECK(calls.queried == 1 && calls.freed == 1 && request == MPI_REQUEST_NULL);
    CHECK(ASK(MPI_Status_get_source, &status) == 4 && ASK(MPI_Status_get_tag, &status) == 5);
    CHECK(ASK(MPI_Get_count, &status, MPI_INT) == 6 && ASK(MPI_Test_cancelled, &status));

    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Request copy = request;
    MPI_Request_free(&request);
    EQUAL(calls.freed, 1);
    EQUAL(MPI_Grequest_complete(copy), MPI_SUCCESS);
    CHECK(calls.queried == 1 && calls.freed == 2);

    calls.result = MPI_ERR_OTHER;
    MPI_Grequest_start(query, release, cancel, &calls, &request);
    MPI_Grequest_complete(request);
    FAILS(MPI_Wait(&request, &status), MPI_ERR_OTHER);
    return finish();
}
