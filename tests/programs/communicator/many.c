/* More busy communicators than there are shared areas, and thousands made and freed. */
#include "check.h"

enum { BUSY = 150, LONG = 3000 };

static void work_on(MPI_Comm comm, int seed) {
    static int values[LONG];
    int count = seed % 5 ? 1 : LONG;
    for (int i = 0; i < count; i++) values[i] = seed + i + rank;
    MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_MAX, comm);
    for (int i = 0; i < count; i++) EQUAL(values[i], seed + i + size - 1);
    values[0] = ASK(MPI_Comm_rank, comm) + seed;
    MPI_Bcast(values, count, MPI_INT, seed % size, comm);
    EQUAL(values[0], seed % size + seed);
    MPI_Barrier(comm);
}

int main(void) {
    MPI_Comm comms[BUSY];
    start();
    for (int i = 0; i < BUSY; i++) MPI_Comm_split(WORLD, 0, (rank + i) % size, &comms[i]);
    for (int round = 0; round < 2 + REPEATS(10); round++)
        for (int i = 0; i < BUSY; i++) {
            work_on(comms[i], round + i);
            if ((round + i) % 7) continue;
            MPI_Comm_free(&comms[i]);
            MPI_Comm_dup(WORLD, &comms[i]);
        }
    for (int round = 0; round < REPEATS(3000); round++) {
        MPI_Comm_free(&comms[round % BUSY]);
        MPI_Comm_dup(WORLD, &comms[round % BUSY]);
        if (round % 10 == 0) work_on(comms[round % BUSY], round + 1);
    }
    for (int i = 0; i < BUSY; i++) MPI_Comm_free(&comms[i]);
    return finish();
}
