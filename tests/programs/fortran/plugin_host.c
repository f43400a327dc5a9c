/* Opens each Fortran library that is named apart from the others, as Python opens its extensions. */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    start();
    // The second round shows that the earlier ones still work.
    for (int turn = 0; turn < 2 * (argc - 1); turn++) {
        const char *name = argv[1 + turn % (argc - 1)];
        void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
        CONTEXT("%s", library ? name : dlerror());
        CHECK(library);
        int is_right = 0;
        ((void (*)(int *))dlsym(library, "use_sentinels"))(&is_right);
        CHECK(is_right);
    }
    CHECK(!dlsym(RTLD_DEFAULT, "mpi_allreduce_"));
    return finish();
}
