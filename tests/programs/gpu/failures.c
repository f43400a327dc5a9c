/* A full GPU, a spoilt context and a reset. */
#include "gpu.h"

enum { LONG = 2 * MIB };

int main(void) {
    use_device(0);
    start();
    return_errors();
    int refusals = 0;
    for (int acquisition = 1; acquisition < 14; acquisition++) {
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
