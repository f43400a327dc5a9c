/* A full GPU, a spoilt context and a reset. With an argument, the GPU is lost after a receive has been started. */
#include "gpu.h"

enum { LONG = 2 * MIB };

static void reset(void) { CALL(EITHER("cuDevicePrimaryCtxReset_v2", "hipDeviceReset"), (int), 0); }

int main(int argc, char **argv) {
    (void)argv;
    use_device(0);
    start();
    if (argc > 1) {
        MPI_Request request;
        MPI_Irecv(on_device(4, 0), 1, MPI_INT, 0, 0, WORLD, &request);
        steer("double_break", 0);
        MPI_Send(&argc, 1, MPI_INT, 0, 0, WORLD);
        wait_for(&request);
    }
    return_errors();
    int refusals = 0;
    for (int acquisition = 1; acquisition < 12; acquisition++) {
        char *out = on_device(LONG, acquisition), *in = on_device(LONG, 0);
        steer("double_fail_at", acquisition);
        int code = pass_on(out, in, LONG);
        if (code != MPI_SUCCESS) {
            FAILS(code, MPI_ERR_NO_MEM);
            refusals++;
            EQUAL(pass_on(out, in, LONG), MPI_SUCCESS);
        }
        steer("double_fail_at", 0);
        CHECK(holds(in, LONG, acquisition));
        reset();
    }
    /* Only what every transfer needs is worth an error: a stream, a pinned block, and a context or a byte. */
    EQUAL(refusals, 3);

    char *out = on_device(8, 0), *in = on_device(8, 0);
    EQUAL(pass_on(out, in, 8), MPI_SUCCESS);
    steer("double_break", 0);
    FAILS(pass_on(out, in, 8), MPI_ERR_OTHER);
    pass_round(MIB);
    reset();
    return finish();
}
