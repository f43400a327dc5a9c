// Reads the array descriptors of gfortran.
#include "gfortran.h"

void describe(const void *descriptor, struct section *section) {
    const struct descriptor *array = descriptor;
    section->first = array->first;
    section->element_size = array->element_size;
    section->rank = array->rank;
    // Only a pointer to a part of each element has a wider span, and some versions leave it 0 for other arrays.
    ptrdiff_t span = array->span > (ptrdiff_t)array->element_size ? array->span : (ptrdiff_t)array->element_size;
    for (int i = 0; i < array->rank; i++) {
        ptrdiff_t extent = array->dimensions[i].upper_bound - array->dimensions[i].lower_bound + 1;
        section->dimensions[i].extent = extent > 0 ? extent : 0;
        section->dimensions[i].stride = array->dimensions[i].stride * span;
    }
}
