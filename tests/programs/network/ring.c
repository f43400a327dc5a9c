/* Messages of each protocol go round the ranks. With an argument, no rank has loaded a library of that name. */
#include "check.h"

static int has_loaded(const char *library) {
    char line[4096];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) abort();
    while (fgets(line, sizeof line, maps)) found |= strstr(line, library) != NULL;
    fclose(maps);
    return found;
}

int main(int argc, char **argv) {
    start();
    for (int bytes = 1; bytes <= MIB; bytes *= 16) pass_round(bytes);
    if (argc > 1) CHECK(has_loaded("libmpi_abi") && !has_loaded(argv[1]));
    return finish();
}
