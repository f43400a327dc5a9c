// Array sections as buffers.
#include "binding.h"

// The highest byte of the address of a `struct section` that stands for a buffer. No address of a program has it.
static const uintptr_t MARK = 0xa5, MARK_SHIFT = 56;

void *first_element(const void *descriptor) {
    struct section section;
    describe(descriptor, &section);
    return section.first;
}

void size_of(const void *descriptor, int *size, int *ierror) {
    struct section section;
    describe(descriptor, &section);
    *size = section.element_size;
    if (ierror) *ierror = MPI_SUCCESS;
}

static bool is_in_one_piece(const struct section *section) {
    bool has_gaps = false;
    ptrdiff_t size = section->element_size;
    for (size_t i = 0; i < section->rank; i++) {
        ptrdiff_t extent = section->dimensions[i].extent;
        has_gaps |= extent > 1 && section->dimensions[i].stride != size;
        size *= extent;
    }
    // An array that is empty, or of assumed size, has no gaps.
    return !has_gaps || size == 0;
}

void *locate(const void *descriptor, struct section *section) {
    describe(descriptor, section);
    // The bounds of an array that is not allocated mean nothing. Programs pass one for a buffer that is not used.
    return !section->first || is_in_one_piece(section) ? section->first
                                                       : (void *)((uintptr_t)section | MARK << MARK_SHIFT);
}

void *c_memory(struct call *call, void *buffer) {
    if ((uintptr_t)buffer >> MARK_SHIFT == MARK) {
        call->error = MPI_ERR_BUFFER;
        call->cause = "the array section has gaps, but this call needs memory in one piece; pass a contiguous array";
    }
    return c_buffer(buffer);
}
