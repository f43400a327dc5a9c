/* What the kernel has seen of a job's traffic. */
#include "check.h"

/* The bytes that a network interface of this namespace has received. */
static inline long long received_by(const char *interface) {
    char line[400], name[32];
    long long bytes = -1, count;
    FILE *table = fopen("/proc/self/net/dev", "r");
    if (!table) abort();
    while (fgets(line, sizeof line, table))
        if (sscanf(line, " %31[^:]: %lld", name, &count) == 2 && !strcmp(name, interface)) bytes = count;
    fclose(table);
    CHECK(bytes >= 0);
    return bytes;
}
