/* One rank on hostA:2,hostB:3 spawns twice, and its children fill the free slots in turn. */
#include "check.h"

int main(int argc, char **argv) {
    char name[MPI_MAX_PROCESSOR_NAME], hosts[5] = "";
    MPI_Comm parent, children[2];
    int *universe, has_it;
    (void)argc;
    start();
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Gather(&name[ASK(MPI_Get_processor_name, name) - 1], 1, MPI_CHAR, NULL, 0, MPI_CHAR, 0, parent);
        MPI_Comm_disconnect(&parent);
        return MPI_Finalize();
    }
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &universe, &has_it);
    EQUAL(*universe, 5);
    for (int i = 0; i < 2; i++) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &children[i], MPI_ERRCODES_IGNORE);
        MPI_Gather(NULL, 0, MPI_CHAR, hosts + 2 * i, 1, MPI_CHAR, MPI_ROOT, children[i]);
    }
    CHECK(strcmp(hosts, "ABBB") == 0);
    for (int i = 0; i < 2; i++) MPI_Comm_disconnect(&children[i]);
    return finish();
}
