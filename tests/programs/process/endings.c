/* How a spawn fails, and how a child ends. The first argument says which. */
#include "family.h"
#include <signal.h>

static int be_child(const char *ending) {
    MPI_Comm inter = parent();
    if (!strcmp(ending, "killed")) raise(SIGKILL);
    MPI_Comm_disconnect(&inter);
    finish_quietly();
    usleep(300000);
    puts("late");
    return !strcmp(ending, "unsuccessful") ? 5 : 0;
}

static int fail_to_spawn(const char *command) {
    MPI_Comm inter = WORLD;
    int codes[2] = {0};
    return_errors();
    FAILS(MPI_Comm_spawn(command, MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &inter, codes), MPI_ERR_SPAWN);
    CHECK(inter == MPI_COMM_NULL && codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN);
    return finish();
}

int main(int argc, char **argv) {
    MPI_Comm inter;
    start();
    if (parent() != MPI_COMM_NULL) return be_child(argv[1]);
    if (argc > 2) return fail_to_spawn(argv[2]);
    MPI_Comm_spawn(argv[0], argv + 1, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE);
    MPI_Comm_disconnect(&inter);
    return finish_quietly();
}
