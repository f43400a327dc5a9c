/* A registration cache listens at the C library's munmap, and must hear of a large block that MPI gives back. */
#include "check.h"
#include <sys/syscall.h>

static const char *block;
static int times_heard;

int munmap(void *start, size_t len) {
    times_heard += (uintptr_t)block - (uintptr_t)start < len;
    return syscall(SYS_munmap, start, len);
}

int main(void) {
    char *base;
    start();
    MPI_Alloc_mem(64 * MIB, MPI_INFO_NULL, &base);
    block = memset(base, 1, MIB);
    MPI_Free_mem(base);
    EQUAL(times_heard, 1);
    return finish();
}
