/* The GPU of rank 0 fails, or with "death" rank 0 does, after an operation has been started. */
#include "gpu.h"
#include <signal.h>

enum { LONG = 41 * MIB };

static void transfer(int sender, int bytes) {
    MPI_Request request;
    char *data = on_device(bytes, rank);
    CONTEXT("%d bytes from rank %d", bytes, sender);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    if (rank == sender) MPI_Isend(data, bytes, MPI_BYTE, next, 0, WORLD, &request);
    if (rank != sender) MPI_Irecv(data, bytes, MPI_BYTE, next, 0, WORLD, &request);
    if (rank == 0) steer("double_break", 0), MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), rank == 1 && sender == 1 ? MPI_SUCCESS : MPI_ERR_OTHER);
    pass_round(MIB);
    if (rank == 0) reset();
}

static void too_short(void) {
    char *out = on_device(100, 0), *in = on_device(10, 0);
    FAILS(pass_on(out, in, 100), MPI_ERR_BUFFER);
    MPI_Request request;
    MPI_Recv_init(in, 100, MPI_BYTE, previous, 0, WORLD, &request);
    for (int bytes = 100; bytes > 0; bytes -= 90) {
        MPI_Start(&request);
        MPI_Send(out, bytes, MPI_BYTE, next, 0, WORLD);
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), bytes > 10 ? MPI_ERR_BUFFER : MPI_SUCCESS);
    }
    MPI_Request_free(&request);
}

static void collective(void) {
    MPI_Request request;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibcast(on_device(4, 0), 1, MPI_INT, 1, WORLD, &request);
    if (rank == 0) steer("double_break", 0), MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
    wait_for(&request);
}

/* It dies with pieces on their way in both directions. */
static void death(void) {
    MPI_Request requests[2];
    char *out = on_device(LONG, 1), *in = on_device(LONG, 0);
    if (rank < 2) {
        MPI_Isend(out, LONG, MPI_BYTE, 1 - rank, 0, WORLD, &requests[0]);
        MPI_Probe(1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(in, LONG, MPI_BYTE, 1 - rank, 0, WORLD, &requests[1]);
        while (rank == 0 && steer("double_copies", 0) == 0) MPI_Iprobe(1, 1, WORLD, &(int){0}, MPI_STATUS_IGNORE);
        if (rank == 0) raise(SIGKILL);
        for (int i = 0; i < 2; i++) {
            /* One round of progress may have carried a whole message. */
            int code = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            CHECK(code == MPI_SUCCESS || class_of(code) == MPIX_ERR_PROC_FAILED);
        }
    }
    long before = steer("double_host_bytes", 0);
    MPI_Sendrecv(out, LONG, MPI_BYTE, 3 - rank, 0, in, LONG, MPI_BYTE, 3 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(in, LONG, 1) && steer("double_host_bytes", 0) == before);
    release(out), release(in);
    rank--;
}

int main(int argc, char **argv) {
    use_device(0);
    start();
    return_errors();
    if (argc == 1) transfer(1, 4), transfer(1, LONG), transfer(0, LONG), too_short();
    if (argc > 1 && !strcmp(argv[1], "short")) too_short();
    if (argc > 1 && !strcmp(argv[1], "collective")) collective();
    if (argc > 1 && !strcmp(argv[1], "death")) death();
    return finish();
}
