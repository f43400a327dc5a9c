/* What the doubles of both drivers share: two devices, with their memory, streams and events. */
#ifndef DEVICE_H
#define DEVICE_H

#include "ptx.h"

enum { DEVICES = 2 };
enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };
enum { NOT_READY = 600, CAPTURE_UNSUPPORTED = 900 };
enum kind { ORDINARY, PINNED, ALLOCATED, MANAGED, IMPORTED, STREAM, EVENT, MODULE };

struct ipc_handle {
    char bytes[64];
};

struct copy {
    char *to;
    const char *from;
    size_t to_pitch, from_pitch, width, height;
};

struct memory {
    enum kind kind;
    int device;
    uint64_t id;
};

extern int is_started;
/* The calling thread's device. Each driver has its own way to say. */
int current_device(void);
_Noreturn void misuse(const char *what);

/* These give 0, or the code of an error. */
int retain(int change);
int make(enum kind kind, size_t size, void **handle);
int destroy(enum kind kind, void *handle);
int reset(int device, int keeps_pinned);
int exchange_capture_mode(int *mode);
int export_memory(struct ipc_handle *handle, void *address);
int import_memory(void **address, struct ipc_handle handle);
int start_copy(void *stream, struct copy copy);
int load_module(void **module, const char *text);
int find_function(void **function, void *module, const char *name);
int start_kernel(void *stream, void *function, unsigned blocks, unsigned threads, void *const *arguments);
int copy_now(void *to, const void *from, size_t bytes);
int complete_all(void);
/* Of a stream or an event. Unless it `waits`, the first call after new work finds that not ready. */
int complete(enum kind kind, void *handle, int waits);
int record(void *event, void *stream);
int describe(int device, char *text, int room);

struct memory look_up(const void *address);
const char *text_of(int code);

#endif
