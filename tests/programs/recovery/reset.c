/* reset FIFO: a child dies when the kernel has taken a call for it, but before the caller has seen that.
 * Rank 0 is on one host. Rank 1 and its child are on another. */
#include "check.h"
#include <fcntl.h>
#include <mpi-ext.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static const char *fifo;
static enum { BYSTANDER, CALLER, CHILD } role;

/* The library's calls to other hosts come here. */
int connect(int socket, const struct sockaddr *address, socklen_t length) {
    if (address->sa_family == AF_UNIX || role == BYSTANDER) return syscall(SYS_connect, socket, address, length);
    pid_t child = getpid();
    if (role == CHILD) {
        EQUAL(write(open(fifo, O_WRONLY), &child, sizeof child), sizeof child);
        for (;;) pause();
    }
    role = BYSTANDER;
    EQUAL(read(open(fifo, O_RDONLY), &child, sizeof child), sizeof child);
    int result = syscall(SYS_connect, socket, address, length);
    EQUAL(poll(&(struct pollfd){socket, POLLOUT, 0}, 1, -1), 1);
    kill(child, SIGKILL);
    EQUAL(poll(&(struct pollfd){socket, POLLERR, 0}, 1, -1), 1);
    return result;
}

int main(int argc, char **argv) {
    MPI_Comm inter;
    fifo = argv[1], role = argc > 2 ? CHILD : BYSTANDER;
    start();
    return_errors();
    EQUAL(MPI_Barrier(WORLD), MPI_SUCCESS);
    role = rank == 0 ? CALLER : BYSTANDER;
    char *arguments[] = {argv[1], "child", NULL};
    FAILS(MPI_Comm_spawn(argv[0], arguments, 1, MPI_INFO_NULL, 1, WORLD, &inter, MPI_ERRCODES_IGNORE),
          MPIX_ERR_PROC_FAILED);
    EQUAL(role, BYSTANDER);
    return finish();
}
