/* A GPU's memory, through the double of CUDA's driver, or with -DHIP that of HIP. It is loaded when it is first used.
 */
#ifndef GPU_H
#define GPU_H

#include "check.h"
#include <dlfcn.h>

#ifdef HIP
#define EITHER(cuda, hip) hip
#else
#define EITHER(cuda, hip) cuda
#endif
#define DRIVER EITHER("libcuda.so.1", "libamdhip64.so.6")

static inline void *function(const char *name) {
    void *library = dlopen(DRIVER, RTLD_NOW), *found = library ? dlsym(library, name) : NULL;
    CHECK(found);
    return found;
}

#define CALL(name, types, ...) EQUAL(((int(*) types)function(name))(__VA_ARGS__), 0)

static inline int is_double(void) { return dlsym(dlopen(DRIVER, RTLD_NOW), "double_live") != NULL; }

/* Calls one of the functions that steer the double. A real driver counts nothing. */
static inline long steer(const char *name, long argument) {
    return is_double() ? ((long (*)(long))function(name))(argument) : 0;
}

static inline void use_device(int device) {
    int count;
    CALL(EITHER("cuInit", "hipInit"), (unsigned), 0);
    CALL(EITHER("cuDeviceGetCount", "hipGetDeviceCount"), (int *), &count);
    device %= count;
#ifdef HIP
    CALL("hipSetDevice", (int), device);
#else
    void *primary;
    CALL("cuDevicePrimaryCtxRetain", (void **, int), &primary, device);
    CALL("cuCtxPushCurrent_v2", (void *), primary);
#endif
}

static inline void copy(void *to, const void *from, size_t bytes) {
    CALL(EITHER("cuMemcpy", "hipMemcpy"), (void *, const void *, size_t, int), to, from, bytes, 4);
#ifndef HIP
    /* A copy from pageable memory may return before it has ended. */
    CALL("cuCtxSynchronize", (void), );
#endif
}

static inline void *filled(void *memory, size_t bytes, int seed) {
    void *host = zeroed(bytes, 1);
    fill(host, bytes, seed);
    copy(memory, host, bytes);
    free(host);
    return memory;
}

static inline void *on_device(size_t bytes, int seed) {
    void *memory;
    CALL(EITHER("cuMemAlloc_v2", "hipMalloc"), (void **, size_t), &memory, bytes);
    return filled(memory, bytes, seed);
}

static inline void release(void *memory) { CALL(EITHER("cuMemFree_v2", "hipFree"), (void *), memory); }

static inline void reset(void) { CALL(EITHER("cuDevicePrimaryCtxReset_v2", "hipDeviceReset"), (int), 0); }

static inline int holds(const void *memory, size_t bytes, int seed) {
    void *host = zeroed(bytes, 1);
    copy(host, memory, bytes);
    int is_right = is_filled(host, bytes, seed);
    free(host);
    return is_right;
}

static inline int pass_on(void *out, void *in, int bytes) {
    return MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
}

#endif
