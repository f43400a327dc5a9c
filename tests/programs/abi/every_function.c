/* Each function in CALLS is built: given nothing but zeros, it succeeds or names a fault in its arguments. */
#include "check.h"

#define CALL(name, arguments) CHECK(class_of(MPI_##name arguments) != MPI_ERR_UNSUPPORTED_OPERATION);

int main(void) {
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
#include CALLS
    return finish();
}
