/* An auditor for the dynamic loader, as in rtld-audit(7). Whatever asks for a library of another MPI, by any name or
 * path and at any time, gets the one that lies beside this file. */
#define _GNU_SOURCE
#include "system.h"

#include <link.h>

/* With its last slash. */
static struct text folder;
/* The C library that the process has been given, if any. */
static const char *given;

__attribute__((constructor)) static void find_folder(int count, char **arguments, char **environment) {
    (void)count, (void)arguments;
    const char *list = variable(environment, "LD_AUDIT="), *name = find(list, "/libkeel_audit.so"), *start = name;
    while (name && start != list && start[-1] != ':') start--;
    if (name) append(&folder, start, name + 1);
}

/* Before version 2, the loader would send every call between libraries through its profiler. 0 declines. */
EXPORTED unsigned la_version(unsigned version) { return version >= 2 && folder.length ? 2 : 0; }

static const char *last_part(const char *path) {
    for (const char *slash; (slash = find(path, "/"));) path = slash + 1;
    return path;
}

/* Our library for a file's name, or null. `libmpi-0a1b2c3d.so.40.30.5`, as a wheel names its copy, is `libmpi.so.40`.
 */
static const char *ours_for(const char *name) {
    static const char *const c_libraries[] = {"libmpi.so.12", "libmpich.so.12", "libmpi.so.40", "libmpi_abi.so.1"};
    /* The loader holds a lock until it has copied the answer. */
    static struct text path;
    const char *ending = find(name, ".so."), *hash = find(name, "-");
    if (!after(name, "libmpi") || !ending) return NULL;
    path.length = 0;
    append(&path, folder.bytes, NULL);
    append(&path, name, hash && hash + 9 == ending ? hash : ending);
    append(&path, ending, find(ending + 4, "."));
    if (is_full(&path) || system_call(SYS_faccessat, AT_FDCWD, (long)path.bytes, R_OK, 0) < 0) return NULL;
    for (size_t i = 0; !given && i < sizeof c_libraries / sizeof *c_libraries; i++)
        if (after(path.bytes + folder.length, c_libraries[i])) given = c_libraries[i];
    return path.bytes;
}

/* Our library for the file that a link such as `libmpi.so` leads to, or null. */
static const char *ours_for_target(const char *path) {
    static struct text link, target;
    long file = open_file(path);
    if (file < 0) return NULL;
    link.length = 0;
    append(&link, "/proc/self/fd/", NULL);
    append_number(&link, file);
    bool is_known = read_link(link.bytes, &target);
    close_file(file);
    return is_known ? ours_for(last_part(target.bytes)) : NULL;
}

/* The loader calls this with the name that is asked for, and then with each path that it tries. */
EXPORTED char *la_objsearch(const char *wanted, uintptr_t *cookie, unsigned step) {
    (void)cookie, (void)step;
    const char *name = last_part(wanted), *rest = after(name, "libmpi.so");
    /* A wheel holds no links, so there a library of the folder may need the real one by its path. */
    if (!after(name, "libmpi") || after(wanted, folder.bytes)) return (char *)wanted;
    /* That name says nothing of the ABI, and a process can have only one. */
    const char *ours = ours_for(rest && !*rest && given ? given : name);
    if (!ours && name != wanted) ours = ours_for_target(wanted);
    return (char *)(ours ? ours : wanted);
}
