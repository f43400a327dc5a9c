// What gfortran compiles the modules of other MPI libraries to. Only the generated `modules.c` includes this.
#include "binding.h"

#include <string.h>

BODY int equal(const int *left, const int *right) { return *left == *right; }
BODY int unequal(const int *left, const int *right) { return *left != *right; }

#define SIZE_OF(bytes)                                                                                                 \
    BODY void size_##bytes(__attribute__((unused)) const void *x, int *size, int *ierror) {                            \
        *size = bytes;                                                                                                 \
        if (ierror) *ierror = MPI_SUCCESS;                                                                             \
    }

BODY void copy_handle(const int *from, int *to) { *to = *from; }
BODY void copy_status(const MPI_Status *from, MPI_Status *to) { memmove(to, from, sizeof *to); }

BODY void size_of_element(const void *descriptor, int *size, int *ierror) { size_of(descriptor, size, ierror); }

#ifndef ABI_openmpi
BODY void convert_status(const MPI_Status *from, MPI_Status *to, int *ierror) {
    copy_status(from, to);
    if (ierror) *ierror = MPI_SUCCESS;
}
#endif

// A program that passes a value of a module's type as CLASS(*) refers to this.
struct virtual_table {
    int hash;
    size_t size;
    const void *parent, *first_value;
    procedure *copy, *finalize, *deallocate;
};

#define DERIVED_TYPE(module, type, hash, bytes, copier)                                                                \
    EXPORTED char __##module##_MOD___def_init_##module##_##type[bytes];                                                \
    EXPORTED extern __typeof__(copier) __##module##_MOD___copy_##module##_##type __attribute__((alias(#copier)));      \
    EXPORTED struct virtual_table __##module##_MOD___vtab_##module##_##type = {                                        \
        hash, bytes, NULL, __##module##_MOD___def_init_##module##_##type, (procedure *)copier, NULL, NULL};
