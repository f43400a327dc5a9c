/* Prints the ranks' process ids and the files that they have mapped as shared; then the last rank dies. */
#include "check.h"
#include <signal.h>

int main(void) {
    char line[1024];
    start();
    pass_round(MIB);
    printf("process %d\n", getpid());
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) abort();
    while (fgets(line, sizeof line, maps))
        if (strstr(line, " rw-s ") && strchr(line, '/')) printf("file %s", strchr(line, '/'));
    fclose(maps);
    fflush(stdout);
    MPI_Barrier(WORLD);
    if (rank == size - 1) raise(SIGKILL);
    /* One survivor is outside MPI. */
    while (rank == 0) pause();
    MPI_Barrier(WORLD);
    return finish();
}
