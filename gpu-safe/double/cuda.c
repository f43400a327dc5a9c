/* The double of NVIDIA's driver. Each thread has a stack of contexts, and nothing works before cuInit. */
#include "device.h"

struct side {
    size_t x, y;
    unsigned memory_type;
    char *host, *device, *array;
    size_t pitch;
};

struct copy_2d {
    struct side from, to;
    size_t width, height;
};

static char contexts[DEVICES];
static __thread char *stack[8];
static __thread int depth;

int current_device(void) {
    if (depth == 0) misuse("no context is current");
    return stack[depth - 1] - contexts;
}

int cuInit(unsigned flags) { return is_started = 1, flags ? INVALID_VALUE : 0; }
int cuGetErrorString(int code, const char **text) { return *text = text_of(code), 0; }
int cuDeviceGetCount(int *count) { return *count = DEVICES, is_started ? 0 : NOT_INITIALIZED; }
int cuDeviceGetName(char *name, int room, int device) { return describe(device, name, room); }
int cuDeviceGetUuid_v2(char *uuid, int device) { return describe(device, uuid, 16); }

int cuDeviceGet(int *device, int number) {
    *device = number;
    return !is_started ? NOT_INITIALIZED : number < 0 || number >= DEVICES ? INVALID_DEVICE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = contexts + device, retain(1); }
int cuDevicePrimaryCtxRelease_v2(int device) { return device < DEVICES ? retain(-1) : INVALID_DEVICE; }
int cuDevicePrimaryCtxReset_v2(int device) { return reset(device, 0); }
int cuThreadExchangeStreamCaptureMode(int *mode) { return exchange_capture_mode(mode); }
int cuCtxGetCurrent(void **context) { return *context = depth ? stack[depth - 1] : NULL, 0; }

int cuCtxSetCurrent(void *context) { return depth += !depth, stack[depth - 1] = context, 0; }
int cuCtxSynchronize(void) { return complete_all(); }

int cuCtxPushCurrent_v2(void *context) {
    if (depth == 8) misuse("contexts are pushed and never popped");
    return stack[depth++] = context, 0;
}

int cuCtxPopCurrent_v2(void **context) { return *context = contexts + current_device(), depth--, 0; }

int cuPointerGetAttributes(unsigned count, const int *attributes, void **places, const void *address) {
    if (!is_started) return NOT_INITIALIZED;
    struct memory memory = look_up(address);
    for (unsigned i = 0; i < count; i++) switch (attributes[i]) {
        case 2:
            *(unsigned *)places[i] = memory.kind == ORDINARY ? 0 : memory.kind == PINNED ? 1 : 2;
            break;
        case 7:
            *(uint64_t *)places[i] = memory.id;
            break;
        case 8:
            *(unsigned *)places[i] = memory.kind == MANAGED;
            break;
        case 9:
            *(int *)places[i] = memory.kind == ORDINARY ? -2 : memory.device;
            break;
        default:
            return INVALID_VALUE;
        }
    return 0;
}

int cuMemAlloc_v2(void **address, size_t size) { return make(ALLOCATED, size, address); }
int cuMemAllocManaged(void **at, size_t size, unsigned flags) {
    return flags ? make(MANAGED, size, at) : INVALID_VALUE;
}
int cuMemFree_v2(void *address) { return destroy(ALLOCATED, address); }
int cuMemHostAlloc(void **at, size_t size, unsigned flags) {
    return flags < 8 ? make(PINNED, size, at) : INVALID_VALUE;
}
int cuMemAllocHost_v2(void **at, size_t size) { return make(PINNED, size, at); }
int cuMemFreeHost(void *address) { return destroy(PINNED, address); }
int cuIpcGetMemHandle(struct ipc_handle *handle, void *address) { return export_memory(handle, address); }
int cuIpcCloseMemHandle(void *address) { return destroy(IMPORTED, address); }

int cuIpcOpenMemHandle_v2(void **address, struct ipc_handle handle, unsigned flags) {
    return flags == 1 ? import_memory(address, handle) : INVALID_VALUE;
}

int cuStreamCreate(void **stream, unsigned flags) { return flags < 2 ? make(STREAM, 0, stream) : INVALID_VALUE; }
int cuStreamDestroy_v2(void *stream) { return destroy(STREAM, stream); }
int cuStreamQuery(void *stream) { return complete(STREAM, stream, 0); }
int cuStreamSynchronize(void *stream) { return complete(STREAM, stream, 1); }
int cuEventCreate(void **event, unsigned flags) { return flags < 8 ? make(EVENT, 0, event) : INVALID_VALUE; }
int cuEventDestroy_v2(void *event) { return destroy(EVENT, event); }
int cuEventRecord(void *event, void *stream) { return record(event, stream); }
int cuEventQuery(void *event) { return complete(EVENT, event, 0); }
int cuEventSynchronize(void *event) { return complete(EVENT, event, 1); }

int cuStreamWaitEvent(void *stream, void *event, unsigned flags) {
    return stream && !flags ? complete(EVENT, event, 1) : INVALID_VALUE;
}

int cuModuleLoadData(void **module, const char *text) { return load_module(module, text); }
int cuModuleUnload(void *module) { return destroy(MODULE, module); }
int cuModuleGetFunction(void **found, void *module, const char *name) { return find_function(found, module, name); }

int cuLaunchKernel(void *function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream, void **arguments,
                   void **extra) {
    if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes || extra) return INVALID_VALUE;
    return start_kernel(stream, function, blocks, threads, arguments);
}

int cuMemcpy(void *to, const void *from, size_t bytes) { return copy_now(to, from, bytes); }

int cuMemcpyAsync(void *to, const void *from, size_t bytes, void *stream) {
    return start_copy(stream, (struct copy){to, from, bytes, bytes, bytes, 1});
}

int cuMemcpy2DAsync_v2(const struct copy_2d *copy, void *stream) {
    const struct side from = copy->from, to = copy->to;
    if (from.memory_type != 4 || to.memory_type != 4 || from.x || from.y || to.x || to.y) return INVALID_VALUE;
    return start_copy(stream, (struct copy){to.device, from.device, to.pitch, from.pitch, copy->width, copy->height});
}
