/* An interpreter for a part of PTX: one kernel, whose threads work alone. README.md lists the instructions. */
#ifndef PTX_H
#define PTX_H

#include <stddef.h>
#include <stdint.h>

enum { MOST_PARAMETERS = 8 };
enum { INVALID_PTX = 218, NOT_FOUND = 500, ILLEGAL_ADDRESS = 700, MISALIGNED_ADDRESS = 716 };

struct kernel;

struct launch {
    const struct kernel *kernel;
    unsigned blocks, threads;
    uint64_t arguments[MOST_PARAMETERS];
};

/* Gives NULL for text that it cannot run. The result is released by free. */
struct kernel *compile(const char *text);
int is_named(const struct kernel *kernel, const char *name);
void take_arguments(struct launch *launch, void *const *places);
/* `reach` gives where the host finds some bytes, or NULL if a device cannot. This gives 0, or the code of an error. */
int execute(const struct launch *launch, void *(*reach)(uint64_t address, size_t bytes));

#endif
