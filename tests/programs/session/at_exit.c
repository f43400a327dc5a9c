/* A handler of exit, which is older than the library's own, ends one session and goes through another. */
#include "session.h"

static MPI_Session session;
static MPI_Comm all;

static void end(void) {
    MPI_Session another;
    MPI_Comm alone = open_session(&another, "mpi://SELF");
    close_session(&session, all);
    close_session(&another, alone);
    close_session(&another, open_session(&another, "mpi://SELF"));
    /* The others wait for a rank that has ended its last session in exit, for longer than a deadlock takes to prove. */
    if (rank == 1) usleep(1500000);
    close_session(&another, open_session(&another, "mpi://WORLD"));
    if (rank == 0) puts("passed");
}

int main(void) {
    atexit(end);
    all = open_session(&session, "mpi://WORLD");
    rank = ASK(MPI_Comm_rank, all);
    return 0;
}
