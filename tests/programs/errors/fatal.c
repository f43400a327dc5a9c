/* The last rank makes the mistake that the argument names, while the others wait for it. */
#include "check.h"
#include <signal.h>
#include <sys/prctl.h>

static void finalize_unless_done(void) {
    int is_done;
    MPI_Finalized(&is_done);
    if (!is_done) MPI_Finalize();
}

int main(int argc, char **argv) {
    int data[2] = {0};
    CHECK(argc == 2);
#define IS(mistake) (!strcmp(argv[1], mistake))
    if (IS("before_init")) MPI_Comm_rank(WORLD, &rank);
    if (IS("abort_before_init")) atexit(finalize_unless_done), MPI_Abort(WORLD, 7);
    start();
    if (IS("everybody")) MPI_Bcast(data, 1, MPI_INT, -9, WORLD);
    if (IS("after_finalize")) {
        MPI_Finalize();
        if (rank == size - 1) MPI_Barrier(WORLD);
        return 0;
    }
    if (IS("extra_collective")) {
        return_errors();
        if (rank == size - 1) FAILS(MPI_Allreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_NOT_SAME);
        return MPI_Finalize() == MPI_SUCCESS ? 0 : 42;
    }
    if (IS("truncate") && rank == 0) MPI_Send(data, 2, MPI_INT, size - 1, 0, WORLD);
    if (rank == size - 1) {
        if (IS("rank")) MPI_Send(data, 1, MPI_INT, 77, 0, WORLD);
        if (IS("count")) MPI_Allreduce(data, data + 1, -3, MPI_INT, MPI_SUM, WORLD);
        if (IS("datatype")) MPI_Recv(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD, MPI_STATUS_IGNORE);
        if (IS("truncate")) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        if (IS("init_twice")) MPI_Init(NULL, NULL);
        if (IS("errors_abort"))
            MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ABORT), MPI_Send(data, 1, MPI_INT, 0, -8, WORLD);
        if (IS("abort")) MPI_Abort(WORLD, 42);
        if (IS("killed")) raise(SIGKILL);
        if (IS("crash") && !prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)) raise(SIGSEGV);
        if (IS("exit")) exit(7);
        if (IS("no_finalize")) return 0;
    }
    MPI_Barrier(WORLD);
    puts("survived");
    return finish();
}
