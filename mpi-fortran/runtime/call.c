// The memory of one call.
#include "binding.h"

#include <stdlib.h>

struct block {
    struct block *next;
    void *values[];
};

void *scratch(struct call *call, ptrdiff_t count, size_t size) {
    // The C library reports a negative count.
    size_t words = count > 0 ? ((size_t)count * size + sizeof(void *) - 1) / sizeof(void *) : 0;
    bool is_countable = count <= PTRDIFF_MAX / 16;
    if (is_countable && words <= (sizeof call->room - call->used) / sizeof(void *)) {
        void *values = call->room + call->used;
        call->used += words * sizeof(void *);
        return values;
    }
    struct block *block = is_countable ? malloc(sizeof *block + words * sizeof(void *)) : NULL;
    if (!block) {
        call->error = MPI_ERR_NO_MEM;
        call->cause = "there is no memory to convert the arguments from Fortran";
        return NULL;
    }
    block->next = call->blocks;
    call->blocks = block;
    return block->values;
}

void release(struct call *call) {
    for (struct block *block; (block = call->blocks);) {
        call->blocks = block->next;
        free(block);
    }
}

int refuse(const struct call *call, const char *name, enum raised_on raised_on, int handle) {
    return keel_fortran_raise(name, call->error, call->cause, raised_on, handle);
}
