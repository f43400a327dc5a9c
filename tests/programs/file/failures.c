/* Each failure has its class, reaches all the ranks of a collective call, and leaves the file usable. */
#include "file.h"
#include <sys/resource.h>

static int raised;
static MPI_File culprit;

static void note(MPI_File *file, int *code, ...) { culprit = *file, raised = class_of(*code); }

static void opening(void) {
    MPI_File file;
    MPI_Errhandler handler;
#define OPEN(name, amode) MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file)
    FAILS(OPEN("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(file == MPI_FILE_NULL);
    FAILS(OPEN(rank == size - 1 ? "missing" : "/dev/null", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    FAILS(MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    FAILS(OPEN(".", MPI_MODE_RDONLY), MPI_ERR_BAD_FILE);
    FAILS(OPEN("", NEW), MPI_ERR_BAD_FILE);
    FAILS(OPEN("data", MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    FAILS(OPEN("data", MPI_MODE_CREATE), MPI_ERR_AMODE);
    FAILS(OPEN("/dev/null", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL), MPI_ERR_FILE_EXISTS);
    if (size > 1) FAILS(OPEN("/dev/null", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR), MPI_ERR_NOT_SAME);

    // A new file takes the handler of MPI_FILE_NULL.
    MPI_File_create_errhandler(note, &handler);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
    FAILS(OPEN("missing", MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    CHECK(raised == MPI_ERR_NO_SUCH_FILE && culprit == MPI_FILE_NULL);
    OK(OPEN("/dev/null", MPI_MODE_RDONLY));
    FAILS(MPI_File_write(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_READ_ONLY);
    CHECK(raised == MPI_ERR_READ_ONLY && culprit == file);
    OK(MPI_File_close(&file));
    FAILS(MPI_File_sync(culprit), MPI_ERR_FILE);
    CHECK(raised == MPI_ERR_FILE && culprit == MPI_FILE_NULL);
    OK(MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN));
    MPI_Errhandler_free(&handler);
}

static void misuse(void) {
    MPI_File file = open_file("data", NEW);
    MPI_Datatype backwards;
    int is_last = rank == size - 1;
    MPI_Type_create_indexed_block(2, 1, (int[]){is_last ? 3 : 0, 1}, MPI_INT, &backwards);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, committed(backwards), "native", MPI_INFO_NULL), MPI_ERR_IO);
    FAILS(MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    FAILS(MPI_File_set_view(file, -8, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    FAILS(MPI_File_set_size(file, -1), MPI_ERR_ARG);
    FAILS(MPI_File_write_at(file, INT64_MAX - 2, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    FAILS(MPI_File_write_at_all(file, is_last ? -1 : 0, &size, 1, MPI_INT, MPI_STATUS_IGNORE), is_last * MPI_ERR_ARG);
    FAILS(MPI_File_write_ordered(file, &size, is_last ? -1 : 1, MPI_INT, MPI_STATUS_IGNORE), is_last * MPI_ERR_COUNT);
    FAILS(MPI_File_write_all_end(file, &rank, MPI_STATUS_IGNORE), MPI_ERR_IO);
    OK(MPI_File_write_all_begin(file, &size, 1, MPI_INT));
    FAILS(MPI_File_write_all_begin(file, &size, 1, MPI_INT), MPI_ERR_IO);
    FAILS(MPI_File_close(&file), MPI_ERR_IO);
    OK(MPI_File_write_all_end(file, &size, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    MPI_Type_free(&backwards);
}

/* Interleaved writes of a mebibyte a rank run out of room part of the way. */
static void overflow(MPI_File file, int error_class) {
    char *data = zeroed(MIB, 1);
    MPI_Request request;
    FAILS(MPI_File_write_at(file, 0, data, MIB, MPI_BYTE, MPI_STATUS_IGNORE), error_class);
    view(file, rank * 64, MPI_BYTE, spaced(64, MPI_BYTE, size * 64), "native");
    FAILS(MPI_File_write_at(file, 0, data, MIB, MPI_BYTE, MPI_STATUS_IGNORE), error_class);
    FAILS(MPI_File_write_at_all(file, 0, data, MIB, MPI_BYTE, MPI_STATUS_IGNORE), error_class);
    OK(MPI_File_iwrite_at_all(file, 0, data, MIB, MPI_BYTE, &request));
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), error_class);
    free(data);
}

/* The argument, if there is one, names a file on a disk that is smaller than a mebibyte. */
int main(int count, char **words) {
    start();
    enter_folder();
    opening();
    misuse();
    MPI_File file = count > 1 ? open_file(words[1], NEW) : open_file("/dev/full", MPI_MODE_WRONLY);
    overflow(file, MPI_ERR_NO_SPACE);
    if (count > 1) FAILS(MPI_File_preallocate(file, 2 * MIB), MPI_ERR_NO_SPACE);
    OK(MPI_File_close(&file));

    // The limit cuts a write short, and the kernel would answer the next with SIGXFSZ.
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    EQUAL(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1001, limit.rlim_max}), 0);
    file = open_file("data", NEW);
    overflow(file, MPI_ERR_IO);
    FAILS(MPI_File_set_size(file, MIB), MPI_ERR_IO);
    EQUAL(OFFSET(MPI_File_get_size, file), 1001);
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    setrlimit(RLIMIT_FSIZE, &limit);
    return leave_folder();
}
