// Reads the array descriptors of any compiler, which `portable_shim.f90` has it turn into those of the Fortran
// standard.
#include "binding.h"

#include <ISO_Fortran_binding.h>

void keel_describe_(const void *descriptor, struct section *);

void describe(const void *descriptor, struct section *section) { keel_describe_(descriptor, section); }

void keel_read_descriptor(const CFI_cdesc_t *array, struct section *section) {
    section->first = array->base_addr;
    section->element_size = array->elem_len;
    section->rank = array->rank;
    for (int i = 0; i < array->rank; i++) {
        section->dimensions[i].extent = array->dim[i].extent > 0 ? array->dim[i].extent : 0;
        section->dimensions[i].stride = array->dim[i].sm;
    }
}
