/* Two jobs that different ranks have spawned meet through their parents. No descriptor is left over. */
#include "family.h"
#include <dirent.h>

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static void meet(MPI_Comm inter, int is_child) {
    MPI_Comm family, both;
    MPI_Intercomm_merge(inter, is_child, &family);
    MPI_Intercomm_create(family, 0, WORLD, 1 - rank, 5, &both);
    exercise(both);
    MPI_Comm_free(&family);
    MPI_Comm_disconnect(&both);
    MPI_Comm_disconnect(&inter);
}

int main(int argc, char **argv) {
    start();
    if (parent() != MPI_COMM_NULL) return meet(parent(), 1), finish_quietly();
    int before = 0;
    for (int round = 0; round < 4; round++) {
        MPI_Comm inter;
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter, MPI_ERRCODES_IGNORE);
        meet(inter, 0);
        if (round == 0) before = descriptors();
    }
    /* The links of the last children end as those do. */
    while (descriptors() > before) MPI_Iprobe(0, 0, MPI_COMM_SELF, &argc, MPI_STATUS_IGNORE);
    return finish();
}
