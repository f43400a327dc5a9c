/* Writes 4 MiB in pieces of 8 bytes, for a trace of the system calls. */
#include "file.h"

int main(void) {
    start();
    enter_folder();
    MPI_File file = open_file("traced", MPI_MODE_CREATE | MPI_MODE_WRONLY);
    void *data = zeroed(4 * MIB / size, 1);
    view(file, rank * 8, MPI_BYTE, spaced(8, MPI_BYTE, size * 8), "native");
    OK(MPI_File_write_all(file, data, 4 * MIB / size, MPI_BYTE, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    if (rank == 0) OK(MPI_File_delete("traced", MPI_INFO_NULL));
    free(data);
    return leave_folder();
}
