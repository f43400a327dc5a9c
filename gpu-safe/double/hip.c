/* The double of HIP 6. Each thread has a current device, and any call starts the driver. */
#include "device.h"

static __thread int current;

int current_device(void) { return is_started = 1, current; }

int hipInit(unsigned flags) { return is_started = 1, flags ? INVALID_VALUE : 0; }
int hipRuntimeGetVersion(int *version) { return *version = 60200000, 0; }
const char *hipGetErrorString(int code) { return text_of(code); }
int hipGetDeviceCount(int *count) { return *count = DEVICES, 0; }
int hipDeviceGet(int *device, int number) {
    return *device = number, number < 0 || number >= DEVICES ? INVALID_DEVICE : 0;
}
int hipDeviceGetName(char *name, int room, int device) { return describe(device, name, room); }
int hipDeviceGetUuid(char *uuid, int device) { return describe(device, uuid, 16); }
int hipGetDevice(int *device) { return *device = current_device(), 0; }
int hipSetDevice(int device) { return device < 0 || device >= DEVICES ? INVALID_DEVICE : (current = device, 0); }
int hipDeviceReset(void) { return reset(current, 1); }
int hipThreadExchangeStreamCaptureMode(int *mode) { return exchange_capture_mode(mode); }

int hipDrvPointerGetAttributes(unsigned count, const int *attributes, void **places, const void *address) {
    struct memory memory = look_up(address);
    is_started = 1;
    for (unsigned i = 0; i < count; i++) switch (attributes[i]) {
        case 2:
            if (memory.kind == ORDINARY) misuse("HIP 5 would read through this address");
            *(unsigned *)places[i] = memory.kind == PINNED || memory.kind == MANAGED ? 1 : 2;
            break;
        case 7:
            *(uint32_t *)places[i] = memory.id;
            break;
        case 8:
            *(_Bool *)places[i] = memory.kind == MANAGED;
            break;
        case 9:
            *(int *)places[i] = memory.kind == ORDINARY ? -2 : memory.device;
            break;
        default:
            return INVALID_VALUE;
        }
    return 0;
}

int hipMalloc(void **address, size_t size) { return make(ALLOCATED, size, address); }
int hipMallocManaged(void **at, size_t size, unsigned flags) { return flags ? make(MANAGED, size, at) : INVALID_VALUE; }
int hipFree(void *address) { return destroy(ALLOCATED, address); }
int hipHostMalloc(void **at, size_t size, unsigned flags) { return flags < 8 ? make(PINNED, size, at) : INVALID_VALUE; }
int hipHostFree(void *address) { return destroy(PINNED, address); }
int hipIpcGetMemHandle(struct ipc_handle *handle, void *address) { return export_memory(handle, address); }
int hipIpcCloseMemHandle(void *address) { return destroy(IMPORTED, address); }

int hipIpcOpenMemHandle(void **address, struct ipc_handle handle, unsigned flags) {
    return flags == 1 ? import_memory(address, handle) : INVALID_VALUE;
}

int hipStreamCreateWithFlags(void **new, unsigned flags) { return flags < 2 ? make(STREAM, 0, new) : INVALID_VALUE; }
int hipStreamDestroy(void *stream) { return destroy(STREAM, stream); }
int hipStreamQuery(void *stream) { return complete(STREAM, stream, 0); }
int hipStreamSynchronize(void *stream) { return complete(STREAM, stream, 1); }
int hipEventCreateWithFlags(void **new, unsigned flags) { return flags < 8 ? make(EVENT, 0, new) : INVALID_VALUE; }
int hipEventDestroy(void *event) { return destroy(EVENT, event); }
int hipEventRecord(void *event, void *stream) { return record(event, stream); }
int hipEventQuery(void *event) { return complete(EVENT, event, 0); }
int hipEventSynchronize(void *event) { return complete(EVENT, event, 1); }

int hipStreamWaitEvent(void *stream, void *event, unsigned flags) {
    return stream && !flags ? complete(EVENT, event, 1) : INVALID_VALUE;
}

int hipMemcpy(void *to, const void *from, size_t bytes, int kind) {
    return kind == 4 ? copy_now(to, from, bytes) : INVALID_VALUE;
}

int hipMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height,
                     int kind, void *stream) {
    return kind == 4 ? start_copy(stream, (struct copy){to, from, to_pitch, from_pitch, width, height}) : INVALID_VALUE;
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream) {
    return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}
