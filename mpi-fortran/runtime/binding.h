// What the generated procedures use to convert their arguments. A function named `c_...` gives C's form of a Fortran
// value, and one named `store_...` gives a result back.
#ifndef KEEL_BINDING_H
#define KEEL_BINDING_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))
// A procedure under its own name, and each name that Fortran calls it by.
#define BODY __attribute__((noinline)) static
// An ABI's header has some of these names as macros, so C knows them by others.
#define EXPORT(name, body) EXPORTED extern __typeof__(body) symbol_##name __asm__(#name) __attribute__((alias(#body)));
#define IMPORT(name) EXPORTED procedure symbol_##name __asm__(#name);

// The ABI's own file lists its constants for "no argument", which are known by their addresses.
#include "sentinels.h"

// Each has two addresses: that of the copy which the loader has bound this library to, which may be a program's, and
// that of the copy in `spare.c`.
#define SPARE(name) SPARE_NAME(name)
#define SPARE_NAME(name) keel_spare_##name
#define IS(it, sentinel) ((const void *)(it) == &sentinel || (const void *)(it) == &SPARE(sentinel))

#define DECLARE_SENTINEL(type, name) EXPORTED extern type name, SPARE(name)
SENTINELS(DECLARE_SENTINEL);
// Commons are aligned as compilers may ask. Some compilers define these in the modules' objects too.
#define DEFINE_SENTINEL(type, name) __attribute__((common, aligned(64))) type name

// Any Fortran procedure.
typedef void procedure(void);

// ---- What the C library has for this one alone. Handles pass as Fortran's integers.

enum raised_on { ON_NOTHING, ON_COMM, ON_WIN, ON_FILE, ON_SESSION };
int keel_fortran_raise(const char *name, int error, const char *cause, enum raised_on, int handle);

#define CACHING(kind)                                                                                                  \
    int keel_fortran_##kind##_create_keyval(procedure *copy, procedure *delete, int *keyval, MPI_Aint state);          \
    int keel_fortran_##kind##_set_attr(int object, int keyval, MPI_Aint value);                                        \
    int keel_fortran_##kind##_get_attr(int object, int keyval, MPI_Aint *value, int *flag)
CACHING(Comm);
CACHING(Type);
CACHING(Win);
int keel_fortran_Keyval_create(procedure *copy, procedure *delete, int *keyval, int state);
int keel_fortran_Attr_put(int comm, int keyval, int value);
int keel_fortran_Attr_get(int comm, int keyval, int *value, int *flag);

int keel_fortran_Comm_create_errhandler(procedure *, int *errhandler);
int keel_fortran_File_create_errhandler(procedure *, int *errhandler);
int keel_fortran_Session_create_errhandler(procedure *, int *errhandler);
int keel_fortran_Win_create_errhandler(procedure *, int *errhandler);
int keel_fortran_Op_create(procedure *, int commute, int *op);
int keel_fortran_Op_create_c(procedure *, int commute, int *op);

// ---- call.c

// The memory that one call's arguments take, and the first failure to convert one.
struct call {
    int error;
    const char *cause;
    struct block *blocks;
    size_t used;
    _Alignas(void *) char room[1024];
};
// This leaves the room as it is, which an initializer would fill.
#define CALL(call)                                                                                                     \
    struct call call;                                                                                                  \
    call.error = MPI_SUCCESS, call.blocks = NULL, call.used = 0

// Room for `count` values until the call's release, or null.
void *scratch(struct call *, ptrdiff_t count, size_t size);
void release(struct call *);
// Raises the call's error, and gives its code.
int refuse(const struct call *, const char *name, enum raised_on, int handle);

// ---- array.c

// With no `handles`, the array holds null handles.
MPI_Datatype *c_Datatype_array(struct call *, const int *handles, MPI_Count count);
MPI_Info *c_Info_array(struct call *, const int *handles, MPI_Count count);
MPI_Request *c_Request_array(struct call *, const int *handles, MPI_Count count);
void store_Datatype_array(int *handles, const MPI_Datatype *, MPI_Count count);
void store_Request_array(int *handles, const MPI_Request *, MPI_Count count);
MPI_Aint *c_addresses(struct call *, const int *addresses, int count);
void count_from_one(int *positions, int count);

enum direction { INWARD, OUTWARD };
int neighbor_count(int comm, enum direction);
int peer_count(int comm);
bool is_root(int comm, int root);

// ---- text.c

char *c_text(struct call *, const char *text, size_t length, bool exact);
char *text_room(struct call *, size_t length);
void store_text(char *text, size_t length, const char *room);
// The number of characters that a program has `stated` for a string of `length`, kept within that string's room.
int c_limit(int stated, size_t length);
// The same with the final null.
int c_room(int stated, size_t length);
void store_room(int *stated, size_t length, int room);
char **c_commands(struct call *, const char *commands, size_t length, int count);
char **c_arguments(struct call *, const char *arguments, size_t length, bool is_significant);
char ***c_argument_lists(struct call *, const char *arguments, size_t length, int count);

// ---- section.c

enum { MOST_DIMENSIONS = 15 };

// An array that a descriptor describes. `mpi-capi/src/argument/section.rs` has the same layout.
struct section {
    char *first;
    size_t element_size;
    size_t rank;
    struct {
        ptrdiff_t extent; // 0 in the last dimension of an array of assumed size.
        ptrdiff_t stride; // In bytes.
    } dimensions[MOST_DIMENSIONS];
};

// Reads a Fortran compiler's descriptor. One of the files in `descriptor` defines it.
void describe(const void *descriptor, struct section *);
void *first_element(const void *descriptor);
// MPI_Sizeof.
void size_of(const void *descriptor, int *size, int *ierror);
// The address of a contiguous array. For any other, an address that the C library knows to be that of `section`.
void *locate(const void *descriptor, struct section *section);
// As `c_buffer`, where the array must be contiguous.
void *c_memory(struct call *, void *buffer);

// ---- callback.c

int keel_fortran_Grequest_start(procedure *query, procedure *free, procedure *cancel, MPI_Aint *state, MPI_Request *);
int keel_fortran_Register_datarep(const char *, procedure *read, procedure *write, procedure *extent, MPI_Aint state);
int keel_fortran_Register_datarep_c(const char *, procedure *read, procedure *write, procedure *extent, MPI_Aint state);

// ---- The generated `conversions.c`

// Whether it is MPI_CONVERSION_FN_NULL, which may have another address under each of its names.
bool is_no_conversion(procedure *);

// ---- Constants that stand for no argument, or a special one

static inline void *c_buffer(void *buffer) {
    if (is_in_place(buffer)) return MPI_IN_PLACE;
    if (is_bottom(buffer)) return MPI_BOTTOM;
    return is_automatic(buffer) ? MPI_BUFFER_AUTOMATIC : buffer;
}

static inline void *fortran_buffer(void *buffer) { return buffer == MPI_BUFFER_AUTOMATIC ? F08_AUTOMATIC : buffer; }

// In each ABI, a status has one layout in C and Fortran.
static inline MPI_Status *c_status(int *status) {
    return is_ignored_status(status) ? MPI_STATUS_IGNORE : (MPI_Status *)status;
}

static inline int *c_weights(int *weights) {
    return is_unweighted(weights) ? MPI_UNWEIGHTED : is_weights_empty(weights) ? MPI_WEIGHTS_EMPTY : weights;
}

static inline int *c_error_codes(int *codes) { return is_ignored_codes(codes) ? MPI_ERRCODES_IGNORE : codes; }

#endif
