/* What programs that were written for MPI-3 expect of error handlers. */
#include "check.h"

static void forgive(MPI_Comm *comm, int *code, ...) { *code = *comm == WORLD ? MPI_SUCCESS : *code; }

int main(void) {
    start();
    int bytes;
    MPI_Errhandler handler;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &bytes), MPI_ERR_TYPE);
    MPI_Comm_create_errhandler(forgive, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    EQUAL(MPI_Type_size(MPI_DATATYPE_NULL, &bytes), MPI_SUCCESS);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &bytes), MPI_ERR_TYPE);
    MPI_Errhandler_free(&handler);
    return finish();
}
