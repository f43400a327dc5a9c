// An exception that an error handler throws reaches the caller, and leaves no lock held.
#include "check.h"

struct Failure {
    int code;
};

static void raise_failure(MPI_Comm *, int *code, ...) { throw Failure{*code}; }

template <typename Call> static int class_thrown_by(Call call) {
    try {
        call();
    } catch (const Failure &failure) {
        return class_of(failure.code);
    }
    return MPI_SUCCESS;
}

int main() {
    MPI_Errhandler handler;
    int out[2] = {}, in;
    start_at(MPI_THREAD_MULTIPLE);
    MPI_Comm_create_errhandler(raise_failure, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    auto bad_rank = [&] { MPI_Send(out, 1, MPI_INT, size, 0, WORLD); };
    auto too_long = [&] { MPI_Sendrecv(out, 2, MPI_INT, next, 0, &in, 1, MPI_INT, previous, 0, WORLD, nullptr); };
    for (int round = 0; round < 3; round++) {
        EQUAL(class_thrown_by(bad_rank), MPI_ERR_RANK);
        EQUAL(class_thrown_by(too_long), MPI_ERR_TRUNCATE);
        pass_round(100 * KIB);
    }
    return finish();
}
