/* The head of a library that passes MPI each buffer's twin in the double of a GPU. Every third rank keeps to the host.
 */
#include "gpu.h"

static uintptr_t distance;

__attribute__((constructor)) static void choose(void) {
    const char *own = getenv("KEEL_RANK");
    distance = own && atoi(own) % 3 == 2 ? 0 : (uintptr_t)1 << 46;
    if (distance) CALL(EITHER("cuInit", "hipInit"), (unsigned), 0);
}

/* MPI_BOTTOM and MPI_IN_PLACE stay as they are. */
static void *twin(const void *buffer) {
    return (void *)((uintptr_t)buffer - ((uintptr_t)buffer >> 46 == 1) * distance);
}
