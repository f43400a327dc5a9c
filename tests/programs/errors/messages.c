/* An error that returns keeps its whole message, and its code is still its class. */
#include "check.h"

static int says(int code, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    int length = ASK(MPI_Error_string, code, text);
    EQUAL(length, strlen(text));
    return strstr(text, words) != NULL;
}

static void strings(void) {
    static char name[2000];
    MPI_File file;
    EQUAL(MPI_Send(NULL, 0, MPI_INT, 77, 0, WORLD), MPI_ERR_RANK);
    EQUAL(MPI_Send(NULL, 0, MPI_INT, 0, -9, WORLD), MPI_ERR_TAG);
    CHECK(says(MPI_ERR_RANK, "invalid rank: MPI_Send: dest is 77") && says(MPI_ERR_TAG, "tag is -9"));
    CHECK(says(MPI_File_open(MPI_COMM_SELF, "/no/such/mesh.dat", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), "mesh.dat"));
    memset(name, 'x', sizeof name - 1);
    CHECK(says(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), "MPI_File_open"));
}

static void partitions(void) {
    int out[4] = {0}, in[6];
    MPI_Request send, receive;
    MPI_Psend_init(out, 2, 2, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, 2, 3, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &receive);
    MPI_Start(&send), MPI_Start(&receive);
    FAILS(MPI_Cancel(&send), MPI_ERR_REQUEST);
    FAILS(MPI_Cancel(&receive), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(&receive), MPI_ERR_REQUEST);
    MPI_Pready_range(0, 1, send);
    FAILS(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    wait_for(&send), MPI_Request_free(&send), MPI_Request_free(&receive);
}

static void epochs(void) {
    int *cell;
    MPI_Win win;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &cell, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    for (int round = 0; round < 2; round++) {
        MPI_Win_fence(0, win);
        MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        FAILS(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
    }
    MPI_Win_fence(0, win);
    EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
}

int main(void) {
    start();
    return_errors();
    strings();
    partitions();
    epochs();
    return finish();
}
