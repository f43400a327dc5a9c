/* Senders that run ahead of their receiver cost it little memory, and it can still take the last message first. */
#include "check.h"
#include <sys/resource.h>

enum { BYTES = 4000, MESSAGES = 60000, ALLOWED = 96 * MIB };
static MPI_Request sends[MESSAGES];
static char data[BYTES];

static long peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

static void receive_all(void) {
    for (int i = 0; i < MESSAGES / (size - 1) * (size - 1); i++) {
        MPI_Status status;
        MPI_Recv(data, BYTES, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &status);
        CHECK(is_filled(data, i % 100 ? 16 : BYTES, status.MPI_SOURCE));
    }
}

int main(void) {
    start();
    long before = peak_bytes();
    int share = MESSAGES / (size - 1), found;
    fill(data, BYTES, rank);
    if (rank == 0) {
        for (int source = 1; source < size; source++) MPI_Recv(NULL, 0, MPI_BYTE, source, 1, WORLD, MPI_STATUS_IGNORE);
        receive_all();
        MPI_Barrier(WORLD);
        for (double began = MPI_Wtime(); MPI_Wtime() < began + 0.3;) MPI_Iprobe(1, 1, WORLD, &found, MPI_STATUS_IGNORE);
        receive_all();
    } else {
        for (int i = 0; i < share; i++) MPI_Isend(data, BYTES, MPI_BYTE, 0, 0, WORLD, &sends[i]);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 1, WORLD);
        MPI_Waitall(share, sends, MPI_STATUSES_IGNORE);
        MPI_Barrier(WORLD);
        for (int i = 0; i < share; i++) MPI_Send(data, BYTES, MPI_BYTE, 0, 0, WORLD);
    }
    long growth = peak_bytes() - before;
    CONTEXT("Memory grew by %ld MiB, of %d MiB in flight.", growth / MIB, MESSAGES * BYTES / MIB);
    CHECK(growth < ALLOWED);
    return finish();
}
