/* Buffered sends complete locally, within the space that the user has attached. */
#include "check.h"

enum { BYTES = 100 * KIB, MESSAGES = 3, SPACE = MESSAGES * (BYTES + MPI_BSEND_OVERHEAD) };
static char space[SPACE], data[2 * SPACE];

static void send_before_receiving(MPI_Comm comm) {
    for (int i = 0; i < MESSAGES; i++) {
        fill(data, BYTES, rank + i);
        EQUAL(MPI_Bsend(data, BYTES, MPI_BYTE, next, i, comm), MPI_SUCCESS);
    }
    FAILS(MPI_Bsend(data, 2 * SPACE, MPI_BYTE, next, 0, comm), MPI_ERR_BUFFER);
    MPI_Barrier(comm);
    for (int i = MESSAGES - 1; i >= 0; i--) {
        MPI_Recv(data, BYTES, MPI_BYTE, previous, i, comm, MPI_STATUS_IGNORE);
        CHECK(is_filled(data, BYTES, previous + i));
    }
}

int main(void) {
    MPI_Request flush;
    void *detached;
    count_t bytes;
    start();
    return_errors();
    FAILS(MPI_Bsend(data, BYTES, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER);

    C(MPI_Buffer_attach)(space, SPACE);
    FAILS(C(MPI_Buffer_attach)(data, SPACE), MPI_ERR_BUFFER);
    send_before_receiving(WORLD);
    MPI_Buffer_flush();
    send_before_receiving(WORLD);
    MPI_Buffer_iflush(&flush);
    wait_for(&flush);
    send_before_receiving(WORLD);
    C(MPI_Buffer_detach)(&detached, &bytes);
    CHECK(detached == space && bytes == SPACE);

    C(MPI_Comm_attach_buffer)(WORLD, space, SPACE);
    FAILS(MPI_Bsend(data, BYTES, MPI_BYTE, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    send_before_receiving(WORLD);
    MPI_Comm_flush_buffer(WORLD);
    send_before_receiving(WORLD);
    MPI_Comm_iflush_buffer(WORLD, &flush);
    wait_for(&flush);
    C(MPI_Comm_detach_buffer)(WORLD, &detached, &bytes);
    CHECK(detached == space && bytes == SPACE);

    /* MPI_Finalize delivers what is still in the buffer. */
    MPI_Buffer_attach(space, SPACE);
    fill(data, BYTES, rank);
    if (rank == 0) MPI_Bsend(data, BYTES, MPI_BYTE, size - 1, 0, WORLD);
    if (rank == size - 1) {
        usleep(50000);
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(data, BYTES, 0));
    }
    return finish();
}
