/* Every send mode in every form, at sizes either side of each change of protocol, expected and unexpected. */
#include "check.h"

typedef int blocking(const void *, count_t, MPI_Datatype, int, int, MPI_Comm);
typedef int starting(const void *, count_t, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
enum { STANDARD, SYNCHRONOUS, BUFFERED, READY, MODES, MOST = 2 * MIB + 3 };
static blocking *const SEND[] = {C(MPI_Send), C(MPI_Ssend), C(MPI_Bsend), C(MPI_Rsend)};
static starting *const ISEND[] = {C(MPI_Isend), C(MPI_Issend), C(MPI_Ibsend), C(MPI_Irsend)};
static starting *const INIT[] = {C(MPI_Send_init), C(MPI_Ssend_init), C(MPI_Bsend_init), C(MPI_Rsend_init)};
static unsigned char out[MOST], in[MOST + 1];

static void check_received(const MPI_Status *status, int bytes, int tag) {
    count_t count;
    C(MPI_Get_count)(status, MPI_BYTE, &count);
    EQUAL(count, bytes);
    EQUAL(status->MPI_SOURCE, previous);
    EQUAL(status->MPI_TAG, tag);
    CHECK(is_filled(in, bytes, previous + tag));
    EQUAL(in[bytes], 0xa5);
}

static void expected(int mode, int form, int bytes, int tag) {
    MPI_Request receive, send = MPI_REQUEST_NULL;
    MPI_Status status;
    C(MPI_Irecv)(in, bytes + 1, MPI_BYTE, previous, tag, WORLD, &receive);
    MPI_Barrier(WORLD);
    if (form == 0) SEND[mode](out, bytes, MPI_BYTE, next, tag, WORLD);
    if (form == 1) ISEND[mode](out, bytes, MPI_BYTE, next, tag, WORLD, &send);
    if (form == 2) {
        INIT[mode](out, bytes, MPI_BYTE, next, tag, WORLD, &send);
        MPI_Start(&send);
    }
    wait_for(&send);
    memset(out, 0, bytes);
    EQUAL(send != MPI_REQUEST_NULL, form == 2);
    if (form == 2) MPI_Request_free(&send);
    MPI_Wait(&receive, &status);
    check_received(&status, bytes, tag);
}

static void unexpected(int mode, int bytes, int tag) {
    MPI_Request send;
    MPI_Status status;
    ISEND[mode](out, bytes, MPI_BYTE, next, tag, WORLD, &send);
    MPI_Probe(previous, tag, WORLD, &status);
    EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
    int done;
    MPI_Request_get_status(send, &done, MPI_STATUS_IGNORE);
    if (mode == SYNCHRONOUS) CHECK(!done);
    if (mode == BUFFERED) wait_for(&send);
    MPI_Barrier(WORLD);
    C(MPI_Recv)(in, bytes + 1, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    wait_for(&send);
    check_received(&status, bytes, tag);
}

int main(void) {
    static const int sizes[] = {0,    1,    8,    9,    39,   40,    41,    64,    256,       257,
                                1000, 4095, 4096, 4097, 9999, 65535, 65536, 65537, 300 * KIB, MOST};
    start();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0, tag = 0; i < LENGTH(sizes); i++)
        for (int mode = 0; mode < MODES; mode++)
            for (int form = 0; form < (mode == READY ? 3 : 4); form++, tag++) {
                CONTEXT("%d bytes, mode %d, form %d", sizes[i], mode, form);
                fill(out, sizes[i], rank + tag);
                memset(in, 0xa5, sizes[i] + 1);
                form < 3 ? expected(mode, form, sizes[i], tag) : unexpected(mode, sizes[i], tag);
            }
    return finish();
}
