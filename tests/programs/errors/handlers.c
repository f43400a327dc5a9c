/* The user's error handlers, classes and codes. */
#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;
static MPI_Win last_win;

static void on_comm(MPI_Comm *comm, int *code, ...) {
    calls++, last_comm = *comm, last_code = *code;
    CHECK(ASK(MPI_Comm_size, *comm) > 0);
}

static void on_win(MPI_Win *win, int *code, ...) { calls++, last_win = *win, last_code = *code; }

int main(void) {
    MPI_Errhandler handler;
    MPI_Comm child;
    MPI_Win win;
    char text[MPI_MAX_ERROR_STRING];
    int own_class, *highest;
    start();
    MPI_Comm_get_errhandler(WORLD, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_create_errhandler(on_comm, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);

    MPI_Comm_split(WORLD, 0, 0, &child);
    int code = MPI_Send(text, 1, MPI_CHAR, size, 0, child);
    CHECK(calls == 1 && last_comm == child && last_code == code && class_of(code) == MPI_ERR_RANK);
    FAILS(MPI_Type_commit((MPI_Datatype[]){MPI_DATATYPE_NULL}), MPI_ERR_TYPE);
    CHECK(calls == 2 && last_comm == MPI_COMM_SELF);

    MPI_Add_error_class(&own_class);
    code = ASK(MPI_Add_error_code, own_class);
    MPI_Add_error_string(code, "the mesh is inside out");
    CHECK(own_class > MPI_ERR_LASTCODE && class_of(code) == own_class);
    CHECK(ASK(MPI_Comm_get_attr, WORLD, MPI_LASTUSEDCODE, &highest) && *highest >= own_class);
    CHECK(ASK(MPI_Error_string, code, text) && !strcmp(text, "the mesh is inside out"));
    EQUAL(MPI_Comm_call_errhandler(child, code), MPI_SUCCESS);
    CHECK(calls == 3 && last_comm == child && last_code == code);
    MPI_Remove_error_string(code);
    EQUAL(ASK(MPI_Error_string, code, text), 0);
    EQUAL(MPI_Remove_error_code(code), MPI_SUCCESS);
    EQUAL(MPI_Remove_error_class(own_class), MPI_SUCCESS);

    MPI_Win_allocate(0, 1, MPI_INFO_NULL, child, &highest, &win);
    MPI_Win_create_errhandler(on_win, &handler);
    MPI_Win_set_errhandler(win, handler);
    code = MPI_Win_unlock_all(win);
    CHECK(calls == 4 && last_win == win && last_code == code && class_of(code) == MPI_ERR_RMA_SYNC);
    CHECK(MPI_Comm_set_errhandler(WORLD, handler) != MPI_SUCCESS);
    MPI_Errhandler_free(&handler);
    MPI_Win_free(&win);
    MPI_Comm_free(&child);

    for (int known = MPI_SUCCESS; known <= MPI_ERR_ABI; known++)
        CHECK(class_of(known) == known && ASK(MPI_Error_string, known, text) > 0);
    return finish();
}
