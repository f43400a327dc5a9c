/* Prints the value and type of each constant in CONSTANTS, and the layout of each type, as HEADER has them. */
#include HEADER
#include <stddef.h>
#include <stdio.h>

/* clang-format off */
#define TYPE_OF(value) \
    _Generic((value), int: "int", long: "long", long long: "long long", void *: "void *", int *: "int *", \
             char **: "char **", char ***: "char ***", MPI_Status *: "status", MPI_Comm: "comm", \
             MPI_Datatype: "datatype", MPI_Errhandler: "errhandler", MPI_File: "file", MPI_Group: "group", \
             MPI_Info: "info", MPI_Message: "message", MPI_Op: "op", MPI_Request: "request", MPI_Session: "session", \
             MPI_Win: "win", default: "other")
/* clang-format on */
#define CONSTANT(name) printf(#name " = %td, %s of %zu bytes\n", (intptr_t)(name), TYPE_OF(name), sizeof(name));
#define LAYOUT(type) printf(#type ": %zu bytes, aligned to %zu\n", sizeof(type), _Alignof(type))
#define INTEGER(type) printf(#type " is %s\n", TYPE_OF((type)0))
#define FIELD(name) printf("MPI_Status." #name " at %zu\n", offsetof(MPI_Status, name))

int main(void) {
#include CONSTANTS
    INTEGER(MPI_Aint), INTEGER(MPI_Offset), INTEGER(MPI_Count);
    LAYOUT(MPI_Status), LAYOUT(MPI_T_cb_safety), LAYOUT(MPI_T_source_order);
    FIELD(MPI_SOURCE), FIELD(MPI_TAG), FIELD(MPI_ERROR);
    return 0;
}
