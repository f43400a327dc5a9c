/* A file is made with Lustre's hints, and works whether or not its file system knows them. */
#include "check.h"

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Info hints;
    int found = -1;
    CHECK(argc == 2);
    start();
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "striping_unit", "4194304"), MPI_Info_set(hints, "striping_factor", "8");
    EQUAL(MPI_File_open(WORLD, argv[1], MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &file), MPI_SUCCESS);
    MPI_File_write_at_all(file, 4 * rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 4 * rank, &found, 1, MPI_INT, MPI_STATUS_IGNORE);
    EQUAL(found, rank);
    MPI_File_close(&file), MPI_Info_free(&hints);
    return finish();
}
