/* Bursts of short sends share their system calls, keep their order, and arrive while their sender stays outside MPI. */
#include "signalled.h"

enum { BURST = 64, ROUNDS = 400, MOST_INTS = 300 };

/* The segments that TCP has sent in this namespace. */
static long long segments(void) {
    char line[1000];
    long long count = -1;
    FILE *table = fopen("/proc/self/net/snmp", "r");
    if (!table) abort();
    while (fgets(line, sizeof line, table)) sscanf(line, "Tcp: %*d %*d %*d %*d %*d %*d %*d %*d %*d %*d %lld", &count);
    fclose(table);
    CHECK(count >= 0);
    return count;
}

static void burst(int round) {
    for (int i = 0; i < BURST; i++) {
        int count = i % 16 ? i % 5 + 1 : MOST_INTS, data[MOST_INTS];
        MPI_Status status;
        if (rank == 0) {
            data[0] = data[count - 1] = round * BURST + i;
            MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
        } else {
            MPI_Recv(data, MOST_INTS, MPI_INT, 0, 0, WORLD, &status);
            EQUAL(ASK(MPI_Get_count, &status, MPI_INT), count);
            CHECK(data[0] == round * BURST + i && data[count - 1] == data[0]);
        }
    }
}

int main(void) {
    sigset_t received = start_with_signals();
    long long before = segments();
    for (int round = 1; round <= ROUNDS; round++) {
        burst(round);
        if (round % 100 == 0 && rank == 0) EQUAL(sigtimedwait(&received, NULL, &(struct timespec){20, 0}), SIGUSR1);
        if (round % 100 == 0 && rank == 1) wake_rank_0();
        MPI_Barrier(WORLD);
    }
    CHECK(segments() - before < ROUNDS * BURST / 2);
    return finish();
}
