/* Processes that no launcher has started together meet: by a socket, and then by a name. */
#include "family.h"
#include <sys/socket.h>
#include <sys/wait.h>

int main(void) {
    int ends[2], status;
    char port[MPI_MAX_PORT_NAME], service[40], byte = 'x';
    MPI_Comm joined, inter;
    sprintf(service, "apart %d", getpid());
    EQUAL(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    int serves = fork() != 0;
    start();
    MPI_Comm_join(ends[serves], &joined);
    /* The socket is the program's again. */
    EQUAL(serves ? read(ends[1], &byte, 1) : write(ends[0], "y", 1), 1);
    EQUAL(byte, serves ? 'y' : 'x');
    exercise(joined);
    if (serves) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name(service, MPI_INFO_NULL, port);
    MPI_Barrier(joined);
    if (!serves) MPI_Lookup_name(service, MPI_INFO_NULL, port);
    (serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, WORLD, &inter);
    EQUAL(ASK(MPI_Comm_compare, joined, inter), MPI_CONGRUENT);
    exercise(inter);
    if (!serves) return finish_quietly();
    CHECK(wait(&status) > 0 && status == 0);
    return finish();
}
