// The array descriptors of gfortran, as they have been since its version 8.
#include "binding.h"

struct descriptor {
    char *first;
    ptrdiff_t offset;
    size_t element_size;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span; // The bytes that a stride of 1 moves on.
    struct {
        ptrdiff_t stride, lower_bound, upper_bound;
    } dimensions[MOST_DIMENSIONS]; // The compiler makes only `rank` of them.
};

// Fills in `native` from the descriptor that gfortran gives a BIND(C) procedure, and returns it.
struct descriptor *native_descriptor(const void *interoperable, struct descriptor *native);
