/* Prints each constant in CONSTANTS and the layout of each type, as HEADER has them. An address is shown as a symbol.
 */
#define _GNU_SOURCE
#include HEADER
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

static void show(const char *name, intptr_t value) {
    Dl_info place;
    if (dladdr((void *)value, &place) && place.dli_sname)
        printf("%s is at %s\n", name, place.dli_sname);
    else
        printf("%s = %td\n", name, value);
}

#define CONSTANT(name) show(#name, (intptr_t)(name));
#define SIZE(type) printf(#type " has %zu bytes\n", sizeof(type))
#define FIELD(name) printf("MPI_Status." #name " at %zu\n", offsetof(MPI_Status, name))

int main(void) {
#include CONSTANTS
    SIZE(MPI_Aint), SIZE(MPI_Offset), SIZE(MPI_Count), SIZE(MPI_Fint), SIZE(MPI_Status);
    SIZE(MPI_Comm), SIZE(MPI_Datatype), SIZE(MPI_Errhandler), SIZE(MPI_File), SIZE(MPI_Group), SIZE(MPI_Info);
    SIZE(MPI_Message), SIZE(MPI_Op), SIZE(MPI_Request), SIZE(MPI_Win), SIZE(MPI_T_enum), SIZE(MPI_T_pvar_handle);
    FIELD(MPI_SOURCE), FIELD(MPI_TAG), FIELD(MPI_ERROR);
    return 0;
}
