/* A rank that calls only MPI_Bsend, with an automatic buffer, gives back the memory of what has been received. */
#include "signalled.h"
#include <sys/resource.h>

enum { MESSAGES = 200 };
static char data[MIB];

int main(void) {
    struct rusage before, after;
    sigset_t received = start_with_signals();
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank == 0) fill(data, MIB, 1);
    getrusage(RUSAGE_SELF, &before);
    /* A signal paces the sender, since any MPI call that did so would also make progress.
     * A message may need the sender's next call, so the signal is not insisted on. */
    for (int i = 0; i < MESSAGES; i++) {
        if (rank == 0) {
            MPI_Bsend(data, MIB, MPI_BYTE, 1, 0, WORLD);
            sigtimedwait(&received, NULL, &(struct timespec){.tv_nsec = 100000000});
        } else {
            MPI_Recv(data, MIB, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            wake_rank_0();
        }
    }
    getrusage(RUSAGE_SELF, &after);
    CHECK(is_filled(data, MIB, 1));
    CHECK((after.ru_maxrss - before.ru_maxrss) / KIB < MESSAGES / 4);
    return finish();
}
