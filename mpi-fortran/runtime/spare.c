// A library of its own, with a spare copy of each constant that is known by its address.
//
// Every object that includes mpif.h defines the common blocks, and the loader binds it to the first copy that it can
// see. Libraries that a program opens with RTLD_LOCAL, as Python does, cannot see each other's, so the second would use
// addresses that MPI does not know. This library makes itself global, so all later ones are bound to its copies. It
// holds nothing else: were MPI's procedures global, they would displace the stubs that some serial libraries carry.
#define _GNU_SOURCE
#include "binding.h"

#include <dlfcn.h>

#define QUOTED(name) TEXT(name)
#define TEXT(name) #name
#define DEFINE_SPARE(type, name)                                                                                       \
    __attribute__((nocommon, aligned(64))) type SPARE(name);                                                           \
    extern type name __attribute__((alias(QUOTED(SPARE(name)))))
SENTINELS(DEFINE_SPARE);

__attribute__((constructor)) static void become_global(void) {
    static const char landmark;
    Dl_info own;
    // The handle is never closed, since other libraries come to depend on this one.
    if (dladdr(&landmark, &own)) dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}
