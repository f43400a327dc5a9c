/* A file is the same by whatever name a rank reaches it, and whatever becomes of that name. */
#include "file.h"

enum { RECORDS = 50 };

static void remove_on_first(const char *name) {
    MPI_Barrier(WORLD);
    if (rank == 0) EQUAL(remove(name), 0);
}

static void append(MPI_File file) {
    for (int i = 0; i < RECORDS; i++) OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
}

static void check_records(MPI_File file, const char *name, int each) {
    int *all = contents(file, name, each * size * sizeof(int)), own = 0;
    for (int i = 0; i < each * size; i++) own += all[i] == rank;
    EQUAL(own, each);
    free(all);
}

/* Each rank has its link in a folder of its own. Rank 0 is outside MPI while the last one writes. */
static void by_links(int (*make_link)(const char *, const char *)) {
    char own[32], name[64], target[64];
    snprintf(own, sizeof own, "rank%d", rank);
    snprintf(name, sizeof name, "%s/link", own);
    snprintf(target, sizeof target, "%s/data", folder);
    close(open(target, O_CREAT | O_WRONLY, 0600));
    CHECK(!mkdir(own, 0700) && !make_link(target, name));
    MPI_File file = open_file(name, MPI_MODE_WRONLY);
    if (rank == 0 && size > 1)
        while (access("done", F_OK)) usleep(1000);
    append(file);
    if (rank == size - 1) close(creat("done", 0600));
    check_records(file, "data", RECORDS);
    OK(MPI_File_close(&file));
    CHECK(!unlink(name) && !rmdir(own));
    remove_on_first("data"), remove_on_first("done");
    MPI_Barrier(WORLD);
}

/* Only rank 0 has used the pointer when another folder takes the name of the file's. */
static void in_a_renamed_folder(void) {
    mkdir("run", 0700);
    MPI_File file = open_file("run/data", NEW);
    if (rank == 0) {
        append(file);
        CHECK(!rename("run", "old") && !mkdir("run", 0700));
        close(creat("run/data", 0600));
    }
    MPI_Barrier(WORLD);
    if (rank > 0) append(file);
    check_records(file, "old/data", RECORDS);
    OK(MPI_File_close(&file));
    // The new file of that name is not the one to delete.
    remove_on_first("run/data"), remove_on_first("run"), remove_on_first("old/data"), remove_on_first("old");
}

static void opened_twice(void) {
    MPI_File first = open_file("data", NEW), second = open_file("data", MPI_MODE_RDWR);
    OK(MPI_File_seek_shared(second, RECORDS * size * sizeof(int), MPI_SEEK_SET));
    append(second), append(first);
    OK(MPI_File_close(&second));
    check_records(first, "data", 2 * RECORDS);
    OK(MPI_File_close(&first));
}

static void longer_than_any_hint(void) {
    char name[MPI_MAX_INFO_VAL + 10] = ".", value[MPI_MAX_INFO_VAL + 1];
    MPI_Info info;
    memset(name + 1, '/', MPI_MAX_INFO_VAL);
    MPI_File file = open_file(strcat(name, "data"), NEW);
    OK(MPI_File_get_info(file, &info));
    CHECK(!ASK(MPI_Info_get_string, info, "filename", &(int){sizeof value}, value));
    MPI_Info_free(&info);
    OK(MPI_File_close(&file));
}

int main(void) {
    start();
    enter_folder();
    by_links(symlink);
    by_links(link);
    in_a_renamed_folder();
    opened_twice();
    longer_than_any_hint();
    return leave_folder();
}
