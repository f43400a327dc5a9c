/* A job on one host has no network socket, and its memory is closed to other users. With an argument, which needs root,
 * the rank of that number is another user. */
#include "check.h"
#include <sys/prctl.h>
#include <sys/socket.h>

enum { NOBODY = 65534, DESCRIPTORS = 256 };

static void become_another_user(void) {
    EQUAL(setgid(NOBODY) || setuid(NOBODY), 0);
    EQUAL(prctl(PR_SET_DUMPABLE, 1, 0, 0, 0), 0);
}

static int network_sockets(void) {
    int count = 0;
    for (int file = 0; file < DESCRIPTORS; file++) {
        int family = AF_UNIX;
        getsockopt(file, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
        count += family != AF_UNIX;
    }
    return count;
}

/* A segment with no name can be reached only through a process, which the kernel allows to its user alone. */
static void check_segments_have_no_name(void) {
    char line[1024];
    int segments = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) abort();
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, " rw-s ")) continue;
        CHECK(strstr(line, " /memfd:"));
        segments++;
    }
    fclose(maps);
    CHECK(segments > 0);
}

int main(int argc, char **argv) {
    MPI_Win win;
    void *base;
    const char *place = getenv("KEEL_RANK");
    if (argc == 2 && place && !strcmp(place, argv[1])) become_another_user();
    int inherited = network_sockets();
    start();
    pass_round(MIB);
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    EQUAL(network_sockets(), inherited);
    check_segments_have_no_name();
    MPI_Win_free(&win);
    return finish();
}
