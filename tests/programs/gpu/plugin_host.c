/* Watching for a driver does not keep a program's own library loaded, nor miss a driver that comes after that has gone.
 */
#include "gpu.h"

int main(int argc, char **argv) {
    start();
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
    CHECK(plugin);
    pass_round(8 * MIB);
    dlclose(plugin);
    CHECK(!dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD));
    use_device(0);
    char *in = on_device(9, 0);
    pass_on(on_device(9, 1), in, 9);
    CHECK(holds(in, 9, 1));
    return finish();
}
