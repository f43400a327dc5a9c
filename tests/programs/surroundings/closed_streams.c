/* The numbers of closed standard streams never go to a descriptor of MPI's. The argument says when they are closed. */
#include "check.h"
#include <fcntl.h>

static int output, serves_name;

/* Beside a network, or while a thread answers for a published name, a placeholder that takes no data may have it. */
static void check_streams(const char *after) {
    for (int number = 0; number <= 2; number++) {
        int flags = fcntl(number, F_GETFL);
        if (flags == -1 || ((getenv("KEEL_TRANSPORT") || serves_name) && flags & O_PATH)) continue;
        dprintf(output, "descriptor %d is open after %s\n", number, after);
        _exit(99);
    }
}

int main(int argc, char **argv) {
    MPI_Comm inter;
    MPI_Info info;
    MPI_Win win;
    MPI_File file;
    char port[MPI_MAX_PORT_NAME], name[64];
    void *memory;
    output = fcntl(1, F_DUPFD_CLOEXEC, 3);
    if (argc > 1 && !strcmp(argv[1], "after")) start();
    close(0), close(1), close(2);
    if (size == 0) start();
    pass_round(MIB);
    check_streams("messages");

    MPI_Info_create(&info);
    MPI_Info_set(info, "keel_shared_memory", "true");
    MPI_Alloc_mem(MIB, info, &memory);
    MPI_Win_allocate(8, 1, info, WORLD, &memory, &win);
    check_streams("shared memory");

    snprintf(name, sizeof name, "/tmp/keel-closed-streams-%d", getpid());
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    EQUAL(MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, info, &file), 0);
    MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    check_streams("a file");
    MPI_File_close(&file);

    if (rank == 0) MPI_Open_port(info, port), MPI_Publish_name(name, info, port), serves_name = 1;
    MPI_Barrier(WORLD);
    if (rank == 0) MPI_Comm_accept(port, info, 0, MPI_COMM_SELF, &inter);
    if (rank == 1) MPI_Lookup_name(name, info, port), MPI_Comm_connect(port, info, 0, MPI_COMM_SELF, &inter);
    check_streams("a port");

    /* A stream that the program opens again is its own. */
    dup2(output, 1);
    MPI_Win_free(&win);
    return finish();
}
