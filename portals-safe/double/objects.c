/* The library's life, its handles, and the checks and faults that apply to all of them. */
#include "double.h"

#include <stdio.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

static long initialised, interfaces, acquisitions;
/* A handle is an index into this. None is used twice, so a stale one is always caught. */
static struct object **table;
static size_t table_size, next_handle = 1;
static struct object retiring;
/* As in Sandia's library, the last PtlFini is for ever. */
static bool is_finalised;

void misuse(const char *call, const char *mistake) {
    fprintf(stderr, "portals double: %s: %s\n", call, mistake);
    abort();
}

const char *enter(const char *call) {
    pthread_mutex_lock(&lock);
    REQUIRE(initialised > 0, "the library is not initialised");
    return call;
}

void leave(const char **call) {
    (void)call;
    pthread_mutex_unlock(&lock);
}

bool must_fail(const char *call) {
    const char *fault = getenv("PORTALS4_DOUBLE_FAIL");
    return fault && (++acquisitions == atol(fault) || !strcmp(fault, call));
}

void *allocate(size_t size) {
    void *memory = calloc(1, size ? size : 1);
    if (!memory) misuse("calloc", "out of memory");
    return memory;
}

void *create(enum kind kind, struct ni *ni, size_t size) {
    if (next_handle >= table_size) {
        struct object **larger = allocate(2 * next_handle * sizeof *table);
        if (table) memcpy(larger, table, table_size * sizeof *table);
        free(table);
        table = larger;
        table_size = 2 * next_handle;
    }
    struct object *object = allocate(size);
    *object = (struct object){.kind = kind, .handle = next_handle++, .ni = ni ? ni : (struct ni *)object};
    ++*(ni ? &ni->object.users : &interfaces);
    return table[object->handle] = object;
}

static struct object *look_up(ptl_handle_any_t handle) { return handle < table_size ? table[handle] : NULL; }

void *find(const char *call, ptl_handle_any_t handle, enum kind kind) {
    struct object *object = look_up(handle);
    if (!object) misuse(call, "the handle was never obtained, or has been released");
    REQUIRE(object->kind == kind, "the handle is of another kind");
    return object;
}

void *depend_on(const char *call, ptl_handle_any_t handle, enum kind kind, const struct ni *ni) {
    if ((kind == EQ && handle == PTL_EQ_NONE) || (kind == CT && handle == PTL_CT_NONE)) return NULL;
    struct object *object = find(call, handle, kind);
    REQUIRE(object->ni == ni, "the handle belongs to another interface");
    object->users++;
    return object;
}

void let_go(void *object) {
    if (object) ((struct object *)object)->users--;
}

void destroy(const char *call, struct object *object) {
    REQUIRE(object->users == 0, "something still depends on it");
    --*(object->kind == NI ? &interfaces : &object->ni->object.users);
    if (look_up(object->handle) == object) retire(object->handle);
    if (object->kind == EQ) free(((struct eq *)object)->ring);
    free(object);
}

void destroy_children(const struct ni *ni) {
    for (size_t handle = 0; handle < table_size; handle++) {
        struct object *object = table[handle];
        if (!object || object->ni != ni || object->kind == NI) continue;
        object->users = 0;
        destroy("PtlNIFini", object);
    }
}

void begin_retiring(struct object *object) { table[object->handle] = &retiring; }

bool is_retiring(ptl_handle_any_t handle) { return look_up(handle) == &retiring; }

void retire(ptl_handle_any_t handle) { table[handle] = NULL; }

int PtlInit(void) {
    pthread_mutex_lock(&lock);
    bool fails = must_fail(__func__) || is_finalised;
    initialised += !fails;
    pthread_mutex_unlock(&lock);
    return fails ? PTL_FAIL : PTL_OK;
}

void PtlFini(void) {
    ENTER();
    is_finalised = --initialised == 0;
    REQUIRE(!is_finalised || interfaces == 0, "an interface is still open");
}

int PtlHandleIsEqual(ptl_handle_any_t one, ptl_handle_any_t other) { return one == other; }

int PtlNIHandle(ptl_handle_any_t object, ptl_handle_ni_t *ni) {
    ENTER();
    const struct object *found = look_up(object);
    if (!found || !found->ni) misuse(call, "the handle was never obtained, or has been released");
    *ni = found->ni->object.handle;
    return PTL_OK;
}
