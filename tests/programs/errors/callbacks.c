/* An attribute callback that fails makes its call fail, and nothing is lost. */
#include "check.h"

static int verdict, deletions;

static int copy(MPI_Comm comm, int key, void *state, void *value, void *copied, int *flag) {
    (void)comm, (void)key, (void)state;
    *(void **)copied = value;
    *flag = 1;
    return verdict;
}

static int drop(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    deletions += verdict == MPI_SUCCESS;
    return verdict;
}

int main(void) {
    MPI_Comm comm, child;
    int key, *found;
    start();
    return_errors();
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(copy, drop, &key, NULL);
    MPI_Comm_set_attr(comm, key, &size);
    verdict = MPI_ERR_OTHER;
    FAILS(MPI_Comm_dup(comm, &child), MPI_ERR_OTHER);
    FAILS(MPI_Comm_delete_attr(comm, key), MPI_ERR_OTHER);
    FAILS(MPI_Comm_set_attr(comm, key, &rank), MPI_ERR_OTHER);
    FAILS(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    verdict = MPI_SUCCESS;
    CHECK(ASK(MPI_Comm_get_attr, comm, key, &found) && found == &size);
    EQUAL(MPI_Comm_dup(comm, &child), MPI_SUCCESS);
    EQUAL(MPI_Barrier(child), MPI_SUCCESS);
    MPI_Comm_free(&child);
    MPI_Comm_free(&comm);
    EQUAL(deletions, 2);
    return finish();
}
