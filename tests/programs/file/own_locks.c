/* The locks that a program has on its file hold up no write, and cost no data. */
#include "file.h"
#include <sys/file.h>

enum { PIECES = 300, ROUNDS = 30 };

static int set_lock(int descriptor, int command, short type, off_t length) {
    return fcntl(descriptor, command, &(struct flock){.l_type = type, .l_whence = SEEK_SET, .l_len = length});
}

/* Rank 0 writes piece by piece, into the gaps of the others' single writes. */
static void write_and_check(MPI_File file, int value) {
    int data[PIECES], step = rank == 0 ? 1 : PIECES;
    for (int i = 0; i < PIECES; i++) data[i] = value;
    for (int i = 0; i < PIECES; i += step) OK(MPI_File_write_at(file, i, data, step, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_write_at_all(file, PIECES, data, PIECES, MPI_INT, MPI_STATUS_IGNORE));
    for (int half = 0; half < 2; half++) {
        OK(MPI_File_read_at(file, half * PIECES, data, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < PIECES; i++) EQUAL(data[i], value);
    }
}

static void under_each_kind(MPI_File file, int descriptor) {
    for (int kind = 0; kind < 8; kind++) {
        int command = kind & 1 ? F_OFD_SETLK : F_SETLK;
        CONTEXT("The kind of lock is %d.", kind);
        if (rank == 0) EQUAL(set_lock(descriptor, command, kind & 2 ? F_RDLCK : F_WRLCK, kind & 4 ? 100 : 0), 0);
        MPI_Barrier(WORLD);
        write_and_check(file, kind + 1);
        MPI_Barrier(WORLD);
        // The lock is still there.
        if (rank == 1) EQUAL(set_lock(descriptor, F_SETLK, F_WRLCK, 1), -1);
        MPI_Barrier(WORLD);
        EQUAL(set_lock(descriptor, command, F_UNLCK, 0), 0);
    }
}

static void while_a_lock_comes_and_goes(MPI_File file, int descriptor) {
    for (int round = 0; round < ROUNDS; round++) {
        // This fails if another rank is writing just now.
        if (rank == size - 1) set_lock(descriptor, F_SETLK, round % 2 ? F_UNLCK : F_WRLCK, 0);
        write_and_check(file, 100 + round);
    }
}

static void in_atomic_mode(MPI_File file, int descriptor) {
    OK(MPI_File_set_atomicity(file, 1));
    if (rank > 0) return;
    EQUAL(set_lock(descriptor, F_SETLKW, F_WRLCK, 0), 0);
    OK(MPI_File_write_at(file, 0, &size, 1, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(set_lock(descriptor, F_SETLKW, F_RDLCK, 0), 0);
    FAILS(MPI_File_write_at(file, 0, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_FILE_IN_USE);
    int value = 0;
    OK(MPI_File_read_at(file, 0, &value, 1, MPI_INT, MPI_STATUS_IGNORE));
    EQUAL(value, size);
}

int main(void) {
    start();
    enter_folder();
    MPI_File file = open_file("data", NEW);
    int descriptor = open("data", O_RDWR);
    EQUAL(flock(descriptor, LOCK_SH), 0);
    view(file, rank * sizeof(int), MPI_INT, spaced(1, MPI_INT, size * sizeof(int)), "native");
    under_each_kind(file, descriptor);
    while_a_lock_comes_and_goes(file, descriptor);
    in_atomic_mode(file, descriptor);
    close(descriptor);
    OK(MPI_File_close(&file));
    return leave_folder();
}
