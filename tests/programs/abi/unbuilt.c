/* Each function in CALLS raises MPI_ERR_UNSUPPORTED_OPERATION, under both its names. */
#include "check.h"

static int raised;

static void count(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    raised += class_of(*code) == MPI_ERR_UNSUPPORTED_OPERATION;
}

/* The tool interface has no error handlers. */
#define UNBUILT(name, arguments)                                                                                       \
    raised = 0;                                                                                                        \
    FAILS(MPI_##name arguments, MPI_ERR_UNSUPPORTED_OPERATION);                                                        \
    FAILS(PMPI_##name arguments, MPI_ERR_UNSUPPORTED_OPERATION);                                                       \
    EQUAL(raised, strncmp(#name, "T_", 2) ? 2 : 0);

int main(void) {
    MPI_Errhandler handler;
    start();
    MPI_Comm_create_errhandler(count, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
#include CALLS
    return finish();
}
