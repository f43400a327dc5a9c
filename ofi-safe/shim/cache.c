/* The registration cache of verbs and cxi. It keeps the pages of a range after its region has closed, until the C
 * library tells that they have gone. A second mapping stands for the pin, so it works on shared memory only. */
#define _GNU_SOURCE
#include "shim.h"
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ENTRIES = 256 };

static struct entry {
    uintptr_t start, end;
    char *pinned;
} entries[ENTRIES];
static int count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void forget(const void *start, size_t len) {
    pthread_mutex_lock(&lock);
    for (int i = count - 1; i >= 0; i--)
        if (entries[i].start < (uintptr_t)start + len && (uintptr_t)start < entries[i].end)
            entries[i] = entries[--count];
    pthread_mutex_unlock(&lock);
}

/* These two take the place of the C library's where the shim is in LD_PRELOAD. */
int munmap(void *start, size_t len) {
    forget(start, len);
    return syscall(SYS_munmap, start, len);
}

int madvise(void *start, size_t len, int advice) {
    if (advice == MADV_DONTNEED || advice == MADV_FREE || advice == MADV_REMOVE) forget(start, len);
    return syscall(SYS_madvise, start, len, advice);
}

uintptr_t cached_pages(uintptr_t start, uintptr_t end) {
    if (!is_hardware("verbs") && !is_hardware("cxi")) return start;
    pthread_mutex_lock(&lock);
    int i = 0;
    while (i < count && (start < entries[i].start || entries[i].end < end)) i++;
    bool is_new = i == count;
    if (is_new && count < ENTRIES) {
        uintptr_t page = start & -(uintptr_t)getpagesize();
        char *pinned = mremap((void *)page, 0, end - page, MREMAP_MAYMOVE);
        if (pinned != MAP_FAILED) entries[count++] = (struct entry){page, end, pinned};
    }
    bool is_cached = i < count;
    if (is_cached) start = (uintptr_t)entries[i].pinned + (start - entries[i].start);
    pthread_mutex_unlock(&lock);
    if (is_cached) journal(is_new ? "pinned" : "cached", "fi_mr_reg", 0, NULL);
    return start;
}
