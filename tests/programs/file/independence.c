/* What must not wait for other ranks does not, and accesses that race keep their bytes apart. */
#include "file.h"
#include <pthread.h>

enum { PIECES = 500, ROUNDS = 40, THREADS = 3 };

/* The others stay outside MPI until the last rank is done. */
static void while_others_compute(void) {
    MPI_File file = open_file("data", NEW);
    MPI_Request requests[2];
    int in = -1;
    OK(MPI_File_set_atomicity(file, 1));
    CHECK(ASK(MPI_File_get_atomicity, file));
    if (rank < size - 1)
        while (access("done", F_OK)) usleep(1000);
    OK(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_File_iwrite_at_all(file, (size + rank) * sizeof(int), &rank, 1, MPI_INT, &requests[0]));
    OK(MPI_File_iread_at_all(file, 0, &in, 1, MPI_INT, &requests[1]));
    if (rank == size - 1) close(creat("done", 0600));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    EQUAL(in, size - 1);
    OK(MPI_File_close(&file));
    if (rank == 0) OK(MPI_File_delete("done", MPI_INFO_NULL));
}

static void atomic(void) {
    MPI_File file = open_with("data", NEW, "romio_ds_write", "disable");
    int data[PIECES];
    view(file, 0, MPI_INT, spaced(1, MPI_INT, 8), "native");
    OK(MPI_File_set_atomicity(file, 1));
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PIECES; i++) data[i] = round * size + rank;
        OK(MPI_File_write_at(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < PIECES; i++) EQUAL(data[i], data[0]);
    }
    OK(MPI_File_close(&file));
}

/* Each thread opens the file for itself. Every other one sieves, and the others write into its gaps. */
static void *sieve(void *argument) {
    int lane = rank * THREADS + (int)(intptr_t)argument, data[PIECES];
    MPI_File file = MPI_FILE_NULL;
    static pthread_mutex_t collective = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&collective);
    OK(MPI_File_open(MPI_COMM_SELF, "data", MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file));
    pthread_mutex_unlock(&collective);
    view(file, lane * sizeof(int), MPI_INT, spaced(1, MPI_INT, size * THREADS * sizeof(int)), "native");
    for (int round = 1; round <= ROUNDS; round++) {
        int step = lane % 2 ? 1 : PIECES;
        for (int i = 0; i < PIECES; i++) data[i] = round;
        for (int i = 0; i < PIECES; i += step) OK(MPI_File_write_at(file, i, data, step, MPI_INT, MPI_STATUS_IGNORE));
        OK(MPI_File_read_at(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE));
        for (int i = 0; i < PIECES; i++) EQUAL(data[i], round);
    }
    OK(MPI_File_close(&file));
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    start_at(MPI_THREAD_MULTIPLE);
    enter_folder();
    while_others_compute();
    atomic();
    for (intptr_t i = 0; i < THREADS; i++) EQUAL(pthread_create(&threads[i], NULL, sieve, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    MPI_Barrier(WORLD);
    if (rank == 0) OK(MPI_File_delete("data", MPI_INFO_NULL));
    return leave_folder();
}
