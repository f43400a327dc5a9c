/* The individual and the shared pointer, append and sequential mode, sizes and hints. */
#include "file.h"

enum { RECORDS = REPEATS(200) };

static void individual(void) {
    MPI_File file = open_file("data", NEW);
    MPI_Datatype etype, filetype;
    char datarep[MPI_MAX_DATAREP_STRING];
    MPI_Offset at;
    OK(MPI_File_preallocate(file, 100));
    OK(MPI_File_preallocate(file, 10));
    EQUAL(OFFSET(MPI_File_get_size, file), 100);
    OK(MPI_File_set_size(file, 45));
    // The ints begin at 4, 8, 20, 24, 36, 40, 52 and so on.
    view(file, 4, MPI_INT, spaced(2, MPI_INT, 16), "internal");
    OK(MPI_File_seek(file, 0, MPI_SEEK_END));
    EQUAL(OFFSET(MPI_File_get_position, file), 6);
    OK(MPI_File_seek(file, -3, MPI_SEEK_CUR));
    EQUAL(OFFSET(MPI_File_get_byte_offset, file, OFFSET(MPI_File_get_position, file)), 24);
    FAILS(MPI_File_seek(file, -4, MPI_SEEK_CUR), MPI_ERR_ARG);
    OK(MPI_File_read(file, (int[2]){0}, 2, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(OFFSET(MPI_File_get_position, file), 5);
    OK(MPI_File_get_view(file, &at, &etype, &filetype, datarep));
    CHECK(at == 4 && etype == MPI_INT && ASK(MPI_Type_size, filetype) == 8 && !strcmp(datarep, "internal"));
    OK(MPI_Type_free(&filetype));
    EQUAL(ASK(MPI_File_get_amode, file), NEW);
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL && access("data", F_OK));
}

static void shared(void) {
    MPI_File file = open_file("data", MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR);
    MPI_Request request;
    int *seen = zeroed(size, sizeof(int)), total = size * RECORDS, value;
    view(file, 0, MPI_INT, MPI_INT, "native");
    for (int i = 0; i < RECORDS; i++) {
        OK(C(MPI_File_iwrite_shared)(file, (int[]){i * size + rank}, 1, MPI_INT, &request));
        wait_for(&request);
    }
    OK(C(MPI_File_write_ordered)(file, (int[]){rank, rank}, 2, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(OFFSET(MPI_File_get_position_shared, file), total + 2 * size);
    int *all = contents(file, "data", (total + 2 * size) * sizeof(int));
    for (int i = 0; i < total; i++) EQUAL(all[i] / size, seen[all[i] % size]++);
    for (int i = 0; i < 2 * size; i++) EQUAL(all[total + i], i / 2);
    OK(MPI_File_seek_shared(file, -size, MPI_SEEK_END));
    OK(C(MPI_File_read_ordered_begin)(file, &value, 1, MPI_INT));
    OK(MPI_File_read_ordered_end(file, &value, MPI_STATUS_IGNORE));
    EQUAL(value, (size + rank) / 2);
    view(file, 0, MPI_INT, MPI_INT, "native");
    EQUAL(OFFSET(MPI_File_get_position_shared, file), 0);
    OK(MPI_File_close(&file));

    MPI_Offset end = (total + 2 * size) * sizeof(int);
    file = open_file("ufs:data", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL);
    FAILS(MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_UNSUPPORTED_OPERATION);
    view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native");
    OK(MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_close(&file));
    file = open_file("data", MPI_MODE_RDONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE);
    EQUAL(OFFSET(MPI_File_get_position, file), end + size * sizeof(int));
    OK(MPI_File_read_at(file, end + rank * sizeof(int), &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(value, rank);
    // It is deleted where it was opened.
    EQUAL(chdir("/"), 0);
    OK(MPI_File_close(&file));
    EQUAL(chdir(folder), 0);
    free(all), free(seen);
}

static void hints(void) {
    MPI_File file = open_with("data", NEW, "file_perm", "0600");
    MPI_Info info;
    struct stat status;
    char value[MPI_MAX_INFO_VAL] = "";
    CHECK(!stat("data", &status) && (status.st_mode & 0777) == 0600);
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", "65536");
    MPI_Info_set(info, "cb_nodes", "many");
    OK(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
    OK(MPI_File_get_info(file, &info));
    CHECK(ASK(MPI_Info_get_string, info, "cb_buffer_size", &(int){sizeof value}, value) && atoi(value) == 65536);
    CHECK(ASK(MPI_Info_get_string, info, "cb_nodes", &(int){sizeof value}, value) && atoi(value) > 0);
    MPI_Info_free(&info);
    OK(MPI_File_close(&file));
}

int main(void) {
    start();
    enter_folder();
    individual();
    shared();
    hints();
    return leave_folder();
}
