/* Mends what the presence of any auditor breaks.
 *
 * The loader then sizes each thread's static storage before it has seen the program's libraries, so those that need
 * much, such as ThreadSanitizer, jemalloc or a library with large threadprivate arrays, would not load. Only a variable
 * changes that size. So a process that needs more starts again with it, before any of its own code has run. */
#define _GNU_SOURCE
#include "system.h"

#include <link.h>

#define TUNABLES "GLIBC_TUNABLES="
#define ROOM "glibc.rtld.optional_static_tls="

/* The loader's default for the tunable, and how much of the room that it keeps beside that we may take. */
enum { USUAL_ROOM = 512, SPARE_ROOM = 640 };

static char **arguments, **environment;
static bool may_start_again;
static size_t room = USUAL_ROOM, needed;

static size_t number(const char *text) {
    size_t value = 0, base = after(text, "0x") ? 16 : 10;
    for (text += base == 16 ? 2 : 0; *text && *text != ':'; text++)
        value = value * base + (*text <= '9' ? *text - '0' : (*text | ' ') - 'a' + 10);
    return value;
}

__attribute__((constructor)) static void remember_start(int count, char **its_arguments, char **its_environment) {
    (void)count;
    arguments = its_arguments, environment = its_environment;
    for (const char *at = variable(environment, TUNABLES); (at = find(at, ROOM));) room = number(at = after(at, ROOM));
    while (*its_environment) its_environment++;
    /* A loader that is run as a program has no base, and has dropped its own arguments. */
    for (ElfW(auxv_t) *entry = (void *)(its_environment + 1); entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_BASE) may_start_again = entry->a_un.a_val != 0;
    /* The new program would run outside valgrind. */
    if (find(variable(environment, "LD_PRELOAD="), "vgpreload")) may_start_again = false;
}

static bool read_at(long file, void *into, size_t size, size_t offset) {
    return system_call(SYS_pread64, file, (long)into, size, offset) == (long)size;
}

static size_t storage_of(const char *library) {
    static ElfW(Ehdr) header;
    static ElfW(Phdr) segments[64];
    long file = open_file(library);
    if (file < 0) return 0;
    bool is_read = read_at(file, &header, sizeof header, 0) && header.e_phnum <= 64 &&
                   read_at(file, segments, header.e_phnum * sizeof *segments, header.e_phoff);
    close_file(file);
    for (int i = 0; is_read && i < header.e_phnum; i++)
        if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
    return 0;
}

/* If this fails, the loader goes on, and says so itself if the room does run out. */
static void start_again(void) {
    static struct text tunables, program;
    size_t count = 0, kept = 0;
    may_start_again = false;
    append(&tunables, TUNABLES, NULL);
    const char *others = variable(environment, TUNABLES);
    if (others && *others) append(&tunables, others, NULL), append(&tunables, ":", NULL);
    append(&tunables, ROOM, NULL);
    /* The margin spares most programs a third start. */
    append_number(&tunables, needed + 4096);
    while (environment[count]) count++;
    char *changed[count + 2];
    for (size_t i = 0; i < count; i++)
        if (!after(environment[i], TUNABLES)) changed[kept++] = environment[i];
    changed[kept] = tunables.bytes, changed[kept + 1] = NULL;
    if (!is_full(&tunables) && read_link("/proc/self/exe", &program))
        system_call(SYS_execve, (long)program.bytes, (long)arguments, (long)changed, 0);
}

/* The program itself has no name, and the loader has made room for it. */
EXPORTED unsigned la_objopen(struct link_map *library, Lmid_t list, uintptr_t *cookie) {
    (void)cookie;
    if (!may_start_again || list != LM_ID_BASE || !*library->l_name) return 0;
    needed += storage_of(library->l_name);
    if (needed > room + SPARE_ROOM) start_again();
    return 0;
}

/* When the libraries are consistent for the first time, their constructors are about to run. */
EXPORTED void la_activity(uintptr_t *cookie, unsigned state) {
    (void)cookie;
    if (state == LA_ACT_CONSISTENT) may_start_again = false;
}
