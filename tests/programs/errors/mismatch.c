/* A collective that gets more than it has room for reports it, overruns nothing, and leaves no rank waiting. */
#include "check.h"

static void check_truncated(int code) {
    int truncated = class_of(code) == MPI_ERR_TRUNCATE;
    EQUAL(MPI_Allreduce(MPI_IN_PLACE, &truncated, 1, MPI_INT, MPI_LOR, WORLD), MPI_SUCCESS);
    CHECK(truncated);
}

int main(void) {
    start();
    return_errors();
    for (int room = 4; room < MIB; room *= 16) {
        char *out = zeroed(2 * room, size), *in = zeroed(2 * room, size);
        int last = rank == size - 1;
        memset(out, 1, 2 * room * size);
        CONTEXT("A broadcast into %d bytes.", room);
        check_truncated(MPI_Bcast(last ? in : out, last ? room : 2 * room, MPI_BYTE, 0, WORLD));
        for (int i = room; i < 2 * room; i++) EQUAL(in[i], 0);
        CONTEXT("A scatter into %d bytes.", room);
        check_truncated(MPI_Scatter(out, 2 * room, MPI_BYTE, last ? in : in + 2 * room, last ? room : 2 * room,
                                    MPI_BYTE, 0, WORLD));
        for (int i = room; i < 2 * room; i++) EQUAL(in[i], 0);
        CONTEXT("A gather into %d bytes.", room);
        memset(in, 0, 2 * room * size);
        check_truncated(MPI_Gather(out, last ? 2 * room : room, MPI_BYTE, in, room, MPI_BYTE, 0, WORLD));
        for (int i = room * size; i < 2 * room * size; i++) EQUAL(in[i], 0);
        free(out);
        free(in);
    }
    return finish();
}
