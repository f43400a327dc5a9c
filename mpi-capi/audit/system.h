/* What the auditor would take from the C library. The loader would give it a second copy of that, in every process. */
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

/* A negative result is a failure. */
static inline long system_call(long number, long a, long b, long c, long d) {
#if defined(__x86_64__)
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
    return number;
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
#else
    return syscall(number, a, b, c, d);
#endif
}

static inline long open_file(const char *path) {
    return system_call(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC, 0);
}

static inline void close_file(long file) { system_call(SYS_close, file, 0, 0, 0); }

/* A path or a variable. What does not fit leaves it full, and so unusable. */
struct text {
    size_t length;
    char bytes[4096];
};

static inline bool is_full(const struct text *text) { return text->length == sizeof text->bytes - 1; }

static inline void append(struct text *text, const char *from, const char *end) {
    while (from != end && *from && !is_full(text)) text->bytes[text->length++] = *from++;
    text->bytes[text->length] = 0;
}

static inline void append_number(struct text *text, size_t number) {
    if (number >= 10) append_number(text, number / 10);
    append(text, (char[]){'0' + number % 10, 0}, NULL);
}

static inline bool read_link(const char *path, struct text *target) {
    long length = system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target->bytes, sizeof target->bytes - 1);
    target->length = length < 0 ? 0 : length;
    target->bytes[target->length] = 0;
    return length > 0 && !is_full(target);
}

/* The rest of a text that begins with `start`, or else null. */
static inline const char *after(const char *text, const char *start) {
    while (*start)
        if (*text++ != *start++) return NULL;
    return text;
}

/* Where a word first stands in a text, or else null. */
static inline const char *find(const char *text, const char *word) {
    for (; text && *text; text++)
        if (after(text, word)) return text;
    return NULL;
}

/* The value of a variable, whose name is given with its `=`, or else null. */
static inline const char *variable(char **environment, const char *name) {
    for (; *environment; environment++)
        if (after(*environment, name)) return after(*environment, name);
    return NULL;
}
