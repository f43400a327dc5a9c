/* Opens the libraries that its arguments name, as an interpreter does, and prints the file that each has come from. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int count, char **names) {
    for (int i = 1; i < count; i++) {
        void *library = dlopen(names[i], RTLD_NOW);
        if (!library) return fprintf(stderr, "%s\n", dlerror());
        /* The loader may remember another name than that of the file which it has mapped. */
        unsigned long symbol = (unsigned long)dlsym(library, strstr(names[i], "fort") ? "mpi_init_" : "MPI_Init");
        unsigned long start, end;
        char line[4200];
        FILE *maps = fopen("/proc/self/maps", "r");
        while (maps && fgets(line, sizeof line, maps))
            if (sscanf(line, "%lx-%lx", &start, &end) == 2 && start <= symbol && symbol < end)
                fputs(strchr(line, '/'), stdout);
        if (maps) fclose(maps);
    }
}
