#include "device.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define TWIN ((uintptr_t)1 << 46)

/* A launch if it has a kernel, and otherwise a copy. */
struct work {
    struct copy copy;
    struct launch launch;
};

struct object {
    struct object *next;
    struct memory memory;
    char *address;
    size_t size;
    int file;
    /* Of a stream. */
    struct work *pending;
    size_t pending_count;
    int was_asked;
    /* Of an event. */
    struct object *stream;
    /* Of a module. */
    struct kernel *kernel;
};

int is_started;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct object *objects;
static long retained, copies, host_bytes, launches, questions, countdown, ids;
/* The code of the error that has spoilt the context. */
static int fault;
static int is_capturing;
static __thread int capture_mode;

static void unlock(const int *unused) {
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

#define LOCK __attribute__((cleanup(unlock), unused)) const int locked = pthread_mutex_lock(&mutex)
#define EACH(name) for (struct object *name = objects; name; name = name->next)

void misuse(const char *what) {
    fprintf(stderr, "the double of the GPU's driver: %s\n", what);
    abort();
}

static int is_twin(const void *address) { return (uintptr_t)address >= TWIN / 4 && (uintptr_t)address < TWIN; }

static char *on_host(const void *address) { return (char *)((uintptr_t)address + (is_twin(address) ? TWIN : 0)); }

static struct object *holding(const char *address) {
    EACH(each) if (address >= each->address && address < each->address + each->size) return each;
    return NULL;
}

static struct object *find(enum kind kind, const void *handle) {
    EACH(each) {
        enum kind its = each->memory.kind == MANAGED ? ALLOCATED : each->memory.kind;
        if (its == kind && each->address == handle) return each;
    }
    misuse("a handle is stale, or of another kind");
}

static int is_refused(void) { return countdown > 0 && --countdown == 0; }

static void perform(struct copy copy) {
    for (size_t row = 0; row < copy.height; row++)
        memcpy(on_host(copy.to) + row * copy.to_pitch, on_host(copy.from) + row * copy.from_pitch, copy.width);
}

/* A kernel reaches all memory of the driver's, and no other. */
static void *reach(uint64_t address, size_t bytes) {
    const char *first = (const char *)address;
    const struct object *found = holding(first);
    return (found ? first + bytes <= found->address + found->size : is_twin(first)) ? on_host(first) : NULL;
}

static void drain(struct object *stream) {
    for (size_t i = 0; i < stream->pending_count && !fault; i++) {
        if (stream->pending[i].launch.kernel) fault = execute(&stream->pending[i].launch, reach);
        perform(stream->pending[i].copy);
    }
    stream->pending_count = 0;
}

int retain(int change) {
    LOCK;
    if (change > 0 && is_refused()) return OUT_OF_MEMORY;
    if ((retained += change) < 0) misuse("a context is released that was not retained");
    return 0;
}

/* Takes the file over, if there is one. */
static int add(enum kind kind, size_t size, int file, void **handle) {
    int device = current_device(), code = fault ? fault : is_refused() ? OUT_OF_MEMORY : 0;
    int sharing = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    char *mapped = size && !code ? mmap(NULL, size, PROT_READ | PROT_WRITE, sharing, file, 0) : NULL;
    if (code || mapped == MAP_FAILED) {
        if (file >= 0) close(file);
        return code ? code : OUT_OF_MEMORY;
    }
    struct object *new = malloc(sizeof *new);
    if (!new) abort();
    if (kind == PINNED) memset(mapped, 0xa5, size);
    char *address = !size ? (char *)new : file < 0 ? mapped : (char *)((uintptr_t)mapped - TWIN);
    *new = (struct object){objects, {kind, device, ++ids}, .address = address, .size = size, .file = file};
    objects = new;
    *handle = address;
    return 0;
}

int make(enum kind kind, size_t size, void **handle) {
    LOCK;
    if (kind < STREAM && size == 0) return INVALID_VALUE;
    if (size >= TWIN / 64) return OUT_OF_MEMORY;
    int file = kind == ALLOCATED ? memfd_create("device", MFD_CLOEXEC) : -1;
    if (kind == ALLOCATED && ftruncate(file, size)) abort();
    return add(kind, size, file, handle);
}

static void discard(struct object *gone) {
    EACH(each) if (each->stream == gone) each->stream = NULL;
    struct object **link = &objects;
    while (*link != gone) link = &(*link)->next;
    *link = gone->next;
    if (gone->size) munmap(on_host(gone->address), gone->size);
    if (gone->file >= 0) close(gone->file);
    free(gone->pending);
    free(gone->kernel);
    free(gone);
}

int destroy(enum kind kind, void *handle) {
    LOCK;
    current_device();
    struct object *gone = find(kind, handle);
    drain(gone);
    EACH(stream) for (size_t i = 0; i < stream->pending_count; i++) {
        const struct work *work = &stream->pending[i];
        if (!fault && (holding(work->copy.from) == gone || holding(work->copy.to) == gone))
            misuse("memory is freed while a copy uses it");
        if (!fault && gone->kernel && work->launch.kernel == gone->kernel) misuse("a kernel is unloaded while it runs");
    }
    if (gone->memory.kind == ALLOCATED && flock(gone->file, LOCK_EX | LOCK_NB))
        misuse("memory is freed while another process has it open");
    discard(gone);
    return fault;
}

int reset(int device, int keeps_pinned) {
    LOCK;
    for (struct object *each = objects, *next; each; each = next) {
        next = each->next;
        if (each->memory.device == device && !(keeps_pinned && each->memory.kind == PINNED)) discard(each);
    }
    fault = 0;
    return 0;
}

struct exported {
    int process, file;
    size_t size;
    uint64_t id;
};

int export_memory(struct ipc_handle *handle, void *address) {
    LOCK;
    const struct object *memory = find(ALLOCATED, address);
    const struct exported exported = {getpid(), memory->file, memory->size, memory->memory.id};
    memcpy(handle, &exported, sizeof exported);
    return memory->file < 0 ? INVALID_VALUE : 0;
}

int import_memory(void **address, struct ipc_handle handle) {
    LOCK;
    struct exported exported;
    char path[64];
    memcpy(&exported, &handle, sizeof exported);
    if (exported.process == getpid()) return INVALID_CONTEXT;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", exported.process, exported.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    return file < 0 || flock(file, LOCK_SH) ? INVALID_VALUE : add(IMPORTED, exported.size, file, address);
}

static int overruns(const char *first, size_t pitch, struct copy copy) {
    return holding(first) != holding(first + (copy.height - 1) * pitch + copy.width - 1);
}

static struct object *find_here(enum kind kind, const void *handle) {
    struct object *found = find(kind, handle);
    if (current_device() != found->memory.device) misuse("a stream or a kernel is used in another context");
    return found;
}

static int enqueue(struct object *stream, struct work work) {
    size_t count = stream->pending_count++;
    if ((count & (count - 1)) == 0) {
        struct work *grown = realloc(stream->pending, (2 * count + 1) * sizeof work);
        if (!grown) abort();
        stream->pending = grown;
    }
    stream->pending[count] = work;
    stream->was_asked = 0;
    return 0;
}

int start_copy(void *handle, struct copy copy) {
    LOCK;
    struct object *stream = find_here(STREAM, handle);
    if (fault) return fault;
    if (copy.to_pitch < copy.width || copy.from_pitch < copy.width) return INVALID_VALUE;
    if (copy.height > 1 && (copy.to_pitch > INT32_MAX || copy.from_pitch > INT32_MAX)) return INVALID_VALUE;
    if (copy.width == 0 || copy.height == 0) return 0;
    if (overruns(copy.to, copy.to_pitch, copy) || overruns(copy.from, copy.from_pitch, copy)) return INVALID_VALUE;
    copies++;
    host_bytes += is_twin(copy.to) != is_twin(copy.from) ? copy.width * copy.height : 0;
    return enqueue(stream, (struct work){.copy = copy});
}

int load_module(void **module, const char *text) {
    LOCK;
    struct kernel *kernel = compile(text);
    int code = kernel ? add(MODULE, 0, -1, module) : INVALID_PTX;
    if (code) free(kernel);
    if (!code) find(MODULE, *module)->kernel = kernel;
    return code;
}

int find_function(void **function, void *module, const char *name) {
    LOCK;
    return *function = module, is_named(find_here(MODULE, module)->kernel, name) ? 0 : NOT_FOUND;
}

int start_kernel(void *stream, void *function, unsigned blocks, unsigned threads, void *const *arguments) {
    LOCK;
    struct work work = {.launch = {find_here(MODULE, function)->kernel, blocks, threads, {0}}};
    if (fault) return fault;
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024) return INVALID_VALUE;
    take_arguments(&work.launch, arguments);
    launches++;
    return enqueue(find_here(STREAM, stream), work);
}

int complete_all(void) {
    LOCK;
    EACH(each) if (each->memory.device == current_device()) drain(each);
    return fault;
}

int copy_now(void *to, const void *from, size_t bytes) {
    current_device();
    perform((struct copy){to, from, bytes, bytes, bytes, 1});
    return 0;
}

int complete(enum kind kind, void *handle, int waits) {
    LOCK;
    struct object *stream = kind == EVENT ? find(EVENT, handle)->stream : find(STREAM, handle);
    if (fault) return fault;
    if (is_capturing && capture_mode != 2) return CAPTURE_UNSUPPORTED;
    if (stream && stream->pending_count && !waits && !stream->was_asked++) return NOT_READY;
    if (stream) drain(stream);
    return fault;
}

int exchange_capture_mode(int *mode) {
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return 0;
}

int record(void *event, void *stream) {
    LOCK;
    find(EVENT, event)->stream = find(STREAM, stream);
    return fault;
}

int describe(int device, char *text, int room) {
    if (device < 0 || device >= DEVICES) return INVALID_DEVICE;
    memset(text, 0, room);
    snprintf(text, room, "Double %d", device);
    return 0;
}

struct memory look_up(const void *address) {
    LOCK;
    const struct object *found = holding(address);
    questions++;
    return found ? found->memory : (struct memory){.kind = is_twin(address) ? ALLOCATED : ORDINARY};
}

const char *text_of(int code) {
    return code == OUT_OF_MEMORY        ? "out of memory"
           : code == ILLEGAL_ADDRESS    ? "an illegal memory access was encountered"
           : code == MISALIGNED_ADDRESS ? "misaligned address"
           : code == INVALID_PTX        ? "a PTX JIT compilation failed"
           : code == INVALID_DEVICE     ? "invalid device ordinal"
                                        : "invalid argument";
}

long double_live(void) {
    LOCK;
    long count = retained;
    EACH(each) count++;
    return count;
}

long double_pinned(void) {
    LOCK;
    long bytes = 0;
    EACH(each) bytes += each->memory.kind == PINNED ? each->size : 0;
    return bytes;
}

long double_copies(void) { return copies; }
long double_host_bytes(void) { return host_bytes; }
long double_launches(void) { return launches; }
long double_questions(void) { return questions; }
long double_is_started(void) { return is_started; }
void double_fail_at(long acquisition) { countdown = acquisition; }
void double_break(void) { fault = ILLEGAL_ADDRESS; }
void double_capture(long does) { is_capturing = does; }
