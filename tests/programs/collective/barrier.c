/* No rank leaves a barrier before the last has entered. */
#include "check.h"

int main(void) {
    MPI_Request request, persistent;
    start();
    MPI_Barrier_init(WORLD, MPI_INFO_NULL, &persistent);
    for (int round = 0; round < 2 * size; round++) {
        int late = round / 2, done;
        if (rank == late)
            for (int i = 1; i < size; i++) MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, round, WORLD, MPI_STATUS_IGNORE);
        request = persistent;
        round % 2 ? MPI_Start(&request) : MPI_Ibarrier(WORLD, &request);
        for (int i = 0; rank != late && i < 10; i++) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
        }
        if (rank != late) MPI_Send(NULL, 0, MPI_INT, late, round, WORLD);
        wait_for(&request);

        /* The late rank enters only when its message is matched, so a cancel after the barrier finds nothing to do. */
        MPI_Status status;
        if (rank != late) MPI_Irecv(NULL, 0, MPI_INT, late, 1000, WORLD, &request);
        for (int peer = 0; rank == late && peer < size; peer++)
            if (peer != late) MPI_Ssend(NULL, 0, MPI_INT, peer, 1000, WORLD);
        MPI_Barrier(WORLD);
        if (rank == late) continue;
        MPI_Cancel(&request);
        MPI_Wait(&request, &status);
        CHECK(!ASK(MPI_Test_cancelled, &status));
    }
    MPI_Request_free(&persistent);
    return finish();
}
