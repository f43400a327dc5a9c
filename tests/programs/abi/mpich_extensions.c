/* MPICH's extensions work, or are errors. */
#include "check.h"

struct task {
    MPI_Request request;
    int polls_left, is_freed;
};

static int query(void *state, MPI_Status *status) { return MPI_Status_set_elements(status, MPI_BYTE, 3); }
static int release(void *state) { return ((struct task *)state)->is_freed++; }
static int cancel(void *state, int is_complete) { return MPI_SUCCESS; }

static int poll(void *state, MPI_Status *status) {
    struct task *task = state;
    return --task->polls_left ? MPI_SUCCESS : MPI_Grequest_complete(task->request);
}

static int await_all(int count, void **states, double timeout, MPI_Status *status) { return poll(*states, status); }

int main(void) {
    start();
    return_errors();
    struct task tasks[2] = {{.polls_left = 3}, {.polls_left = 50}};
    MPIX_Grequest_class class;
    EQUAL(MPIX_Grequest_start(query, release, cancel, poll, await_all, &tasks[0], &tasks[0].request), MPI_SUCCESS);
    EQUAL(MPIX_Grequest_class_create(query, release, cancel, poll, await_all, &class), MPI_SUCCESS);
    EQUAL(MPIX_Grequest_class_allocate(class, &tasks[1], &tasks[1].request), MPI_SUCCESS);
    MPI_Request requests[] = {tasks[0].request, tasks[1].request};
    MPI_Status statuses[2];
    EQUAL(MPI_Waitall(2, requests, statuses), MPI_SUCCESS);
    for (int i = 0; i < 2; i++)
        CHECK(!tasks[i].polls_left && tasks[i].is_freed == 1 && ASK(MPI_Get_count, &statuses[i], MPI_BYTE) == 3);
    FAILS(MPIX_Grequest_class_allocate(class + 1, NULL, requests), MPI_ERR_ARG);

    MPIX_Stream stream;
    FAILS(MPIX_Stream_create(MPI_INFO_NULL, &stream), MPI_ERR_UNSUPPORTED_OPERATION);
    FAILS(MPIX_Send_enqueue(NULL, 0, MPI_INT, next, 0, WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
    return finish();
}
