/* A folder of the job's own to work in, and the few steps that every test of files takes. */
#include "check.h"
#include <fcntl.h>
#include <sys/stat.h>

#define OK(call) EQUAL(call, MPI_SUCCESS)
/* The MPI_Offset that a call gives through its last argument. */
#define OFFSET(function, ...)                                                                                          \
    ({                                                                                                                 \
        MPI_Offset offset_ = -12345;                                                                                   \
        OK(function(__VA_ARGS__, &offset_));                                                                           \
        offset_;                                                                                                       \
    })

enum { NEW = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };

static char folder[] = "/tmp/keel-file-XXXXXX";

static inline void enter_folder(void) {
    if (rank == 0) CHECK(mkdtemp(folder));
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD);
    EQUAL(chdir(folder), 0);
}

/* In place of finish(). Nothing may be left behind. */
static inline int leave_folder(void) {
    MPI_Barrier(WORLD);
    if (rank == 0) EQUAL(rmdir(folder), 0);
    return finish();
}

static inline MPI_File open_with(const char *name, int amode, const char *key, const char *value) {
    MPI_File file;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    OK(MPI_File_open(WORLD, name, amode, info, &file));
    MPI_Info_free(&info);
    return file;
}

static inline MPI_File open_file(const char *name, int amode) { return open_with(name, amode, "unknown", "ignored"); }

/* Sets a view, and frees its derived filetype. */
static inline void view(MPI_File file, MPI_Offset at, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep) {
    MPI_Type_commit(&filetype);
    OK(MPI_File_set_view(file, at, etype, filetype, datarep, MPI_INFO_NULL));
    if (filetype != etype) MPI_Type_free(&filetype);
}

/* `length` values, and then a gap up to `period` bytes. */
static inline MPI_Datatype spaced(int length, MPI_Datatype type, MPI_Aint period) {
    MPI_Datatype block, tile;
    MPI_Type_contiguous(length, type, &block);
    MPI_Type_create_resized(block, 0, period, &tile);
    MPI_Type_free(&block);
    return committed(tile);
}

/* What the file holds once all ranks have written, as the system tells it. */
static inline void *contents(MPI_File file, const char *name, size_t bytes) {
    void *all = zeroed(bytes + 1, 1);
    OK(MPI_File_sync(file));
    int descriptor = open(name, O_RDONLY);
    EQUAL(read(descriptor, all, bytes + 1), bytes);
    close(descriptor);
    MPI_Barrier(WORLD);
    return all;
}
