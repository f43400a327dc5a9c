/* What a parent and its children may do once they have let go of their communicator. The argument says which. */
#include "family.h"
#include <signal.h>

enum { BYTES = MIB };
static char data[BYTES];

/* The parent's ranks are still in the call when the first child is gone. */
static void disconnect(MPI_Comm inter, int is_child) {
    exercise(inter);
    MPI_Comm_disconnect(&inter);
    if (is_child) raise(SIGKILL);
    usleep(100000);
    MPI_Barrier(WORLD);
}

/* The requests and the communicator go first. The receiver is late, or else the sender is. */
static void free_early(MPI_Comm inter, int is_child, int is_sender_late) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (is_child == is_sender_late) usleep(1500000);
    if (is_child && rank == 0) {
        fill(data, BYTES, 5);
        MPI_Isend(data, BYTES, MPI_BYTE, 0, 0, inter, &request);
        MPI_Request_free(&request);
    }
    if (!is_child && rank == 0) MPI_Irecv(data, BYTES, MPI_BYTE, MPI_ANY_SOURCE, 0, inter, &request);
    MPI_Comm_free(&inter);
    wait_for(&request);
    CHECK(is_child || rank > 0 || is_filled(data, BYTES, 5));
}

int main(int argc, char **argv) {
    start();
    MPI_Comm inter = parent();
    int is_child = inter != MPI_COMM_NULL;
    if (!is_child) MPI_Comm_spawn(argv[0], argv + 1, 3, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    if (!strcmp(argv[argc - 1], "disconnect"))
        disconnect(inter, is_child);
    else
        free_early(inter, is_child, !strcmp(argv[argc - 1], "late_sender"));
    return is_child ? finish_quietly() : finish();
}
