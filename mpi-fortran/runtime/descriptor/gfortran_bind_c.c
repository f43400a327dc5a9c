// Turns the descriptor that gfortran gives a BIND(C) procedure into the one that it gives any other.
#include "gfortran.h"

#include <stdlib.h>

// CFI_cdesc_t as gfortran has it. The C compiler may be one that lacks its header.
struct interoperable {
    char *first;
    size_t element_size;
    int version;
    signed char rank, attribute;
    short type; // The low byte is the family, and the high one the kind.
    struct {
        ptrdiff_t lower_bound, extent, stride; // The stride is in bytes.
    } dimensions[];
};

// Both number integers, logicals, reals and complex numbers from 1 to 4.
static signed char native_type(int family) {
    enum { LAST_ALIKE = 4, INTEROPERABLE_CHARACTER = 5, DERIVED = 5, CHARACTER = 6 };
    return family <= LAST_ALIKE ? family : family == INTEROPERABLE_CHARACTER ? CHARACTER : DERIVED;
}

static ptrdiff_t common_divisor(ptrdiff_t left, ptrdiff_t right) {
    return right ? common_divisor(right, left % right) : labs(left);
}

// The size of an element if every stride is a multiple of it, and otherwise a multiple of the size of its record.
static ptrdiff_t span_of(const struct interoperable *array) {
    ptrdiff_t size = array->element_size, span = 0;
    for (int i = 0; array->first && i < array->rank; i++) span = common_divisor(span, array->dimensions[i].stride);
    return size && span % size == 0 ? size : span;
}

struct descriptor *native_descriptor(const void *interoperable, struct descriptor *native) {
    const struct interoperable *array = interoperable;
    native->first = array->first;
    native->element_size = array->element_size;
    native->offset = native->version = native->attribute = 0;
    native->rank = array->rank;
    native->type = native_type(array->type & 0xff);
    native->span = span_of(array);
    for (int i = 0; i < array->rank; i++) {
        ptrdiff_t stride = array->first && native->span ? array->dimensions[i].stride / native->span : 0;
        native->dimensions[i].stride = stride;
        native->dimensions[i].lower_bound = 1;
        native->dimensions[i].upper_bound = array->first ? array->dimensions[i].extent : 0;
        native->offset -= stride;
    }
    return native;
}
