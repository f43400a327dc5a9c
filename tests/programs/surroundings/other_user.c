/* Root runs this on two ranks, in a network namespace that holds this job alone. Each way to the job's memory must be
 * open to its owner, which shows that it is a way, and closed to another user. */
#include "check.h"
#include <fcntl.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

enum { OWNER = 0, NOBODY = 65534, DESCRIPTORS = 256 };

/* Whether an attempt succeeds in a child that runs as a user. */
static int succeeds_as(uid_t user, int (*attempt)(const char *), const char *name) {
    int status;
    pid_t child = fork();
    if (child == 0) _exit(setgid(user) || setuid(user) ? 2 : attempt(name));
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) < 2);
    return WEXITSTATUS(status);
}

static void check_is_private(int (*attempt)(const char *), const char *name) {
    CONTEXT("%s", name);
    CHECK(succeeds_as(OWNER, attempt, name));
    CHECK(!succeeds_as(NOBODY, attempt, name));
}

static int opens(const char *path) { return open(path, O_RDONLY) >= 0; }

static int is_handed_a_file(const char *name) {
    struct sockaddr_un address = {AF_UNIX, ""};
    int caller = socket(AF_UNIX, SOCK_STREAM, 0);
    strcpy(address.sun_path + 1, name);
    if (connect(caller, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name)))
        return 0;
    char byte, control[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    return recvmsg(caller, &message, 0) > 0 && message.msg_controllen > 0;
}

/* Rank 0 offers the segment on a socket until all have joined, and this rank has not yet. */
static void check_the_offer(void) {
    char line[512], name[64] = "";
    while (!*name) {
        FILE *sockets = fopen("/proc/net/unix", "r");
        if (!sockets) abort();
        while (fgets(line, sizeof line, sockets)) sscanf(line, "%*s %*s %*s 00010000 0001 %*s %*s @%63s", name);
        fclose(sockets);
        usleep(1000);
    }
    check_is_private(is_handed_a_file, name);
}

/* The files that a process holds and that have no name: mpiexec's roster of the job, or a rank's segments. */
static int check_files_of(pid_t process) {
    int count = 0;
    for (int file = 0; file < DESCRIPTORS; file++) {
        char path[64], target[8] = "";
        snprintf(path, sizeof path, "/proc/%d/fd/%d", process, file);
        if (readlink(path, target, sizeof target - 1) < 0 || strcmp(target, "/memfd:")) continue;
        check_is_private(opens, path);
        count++;
    }
    return count;
}

static int check_mappings(void) {
    char line[1024], path[128];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    if (!maps) abort();
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, " rw-s ")) continue;
        snprintf(path, sizeof path, "/proc/%d/map_files/%.*s", getpid(), (int)strcspn(line, " "), line);
        CHECK(!succeeds_as(NOBODY, opens, path));
        count++;
    }
    fclose(maps);
    snprintf(path, sizeof path, "/proc/%d/mem", getpid());
    check_is_private(opens, path);
    return count;
}

int main(void) {
    MPI_Win win;
    void *base;
    const char *place = getenv("KEEL_RANK");
    if (place && !strcmp(place, "1")) check_the_offer();
    start();
    MPI_Win_allocate(MIB, 1, MPI_INFO_NULL, WORLD, &base, &win);
    CHECK(check_files_of(getppid()) > 0);
    check_files_of(getpid());
    CHECK(check_mappings() >= 2);
    pass_round(MIB);
    MPI_Win_free(&win);
    return finish();
}
