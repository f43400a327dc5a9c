/* Calls each function in CALLS with nothing but zeros, and prints the text of its error class. */
#include "check.h"

static void report(int code) {
    char text[MPI_MAX_ERROR_STRING];
    ASK(MPI_Error_string, class_of(code), text);
    puts(text);
}

#define CALL(name, arguments) report(MPI_##name arguments);

int main(void) {
    start();
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
#include CALLS
    return MPI_Finalize();
}
