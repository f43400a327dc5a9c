/* Before each call that needs a descriptor, the program lowers its soft limit so that it has none. */
#include "check.h"
#include <sys/resource.h>

static void starve(void) {
    struct rlimit limit;
    EQUAL(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 3;
    EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 1);
    char port[MPI_MAX_PORT_NAME] = "", *base;
    MPI_Win win;
    MPI_File file;
    MPI_Comm parent, children;
    starve();
    start();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        starve();
        MPI_Send(&size, 1, MPI_INT, 1, 0, parent);
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    starve();
    MPI_Win_allocate_shared(KIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_free(&win);
    starve();
    EQUAL(MPI_File_open(WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_close(&file);
    starve();
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Close_port(port);

    int spawned = 0;
    starve();
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
    starve();
    if (rank == 1) MPI_Recv(&spawned, 1, MPI_INT, 0, 0, children, MPI_STATUS_IGNORE);
    EQUAL(spawned, rank == 1);
    MPI_Comm_disconnect(&children);
    return finish();
}
