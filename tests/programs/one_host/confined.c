/* A job works where a container or a security policy keeps the ranks from looking into each other. */
#include "check.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void deny_process_vm_readv(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){LENGTH(rules), rules}), 0);
    CHECK(syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) == -1 && errno == EPERM);
}

/* Without capabilities, even root cannot look into a process that is not dumpable. */
static void deny_proc(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    EQUAL(syscall(SYS_capset, &header, none), 0);
    EQUAL(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), 0);
}

static void check_proc_is_denied(void) {
    char path[64];
    int pid = getpid();
    MPI_Sendrecv_replace(&pid, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    snprintf(path, sizeof path, "/proc/%d/fd/0", pid);
    CHECK(open(path, O_RDONLY) == -1 && errno == EACCES);
}

/* The pause is what makes the receiver try to fetch the message itself. */
static void send_and_leave(void) {
    static char data[4 * MIB];
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) {
        fill(data, sizeof data, 3);
        MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, WORLD, &request);
        usleep(100000);
    }
    if (rank == 1) MPI_Irecv(data, sizeof data, MPI_BYTE, 0, 0, WORLD, &request);
    wait_for(&request);
    CHECK(rank > 1 || is_filled(data, sizeof data, 3));
}

int main(int argc, char **argv) {
    MPI_Win win;
    int *base, sum;
    CHECK(argc == 2);
    int without_proc = !strcmp(argv[1], "proc");
    without_proc ? deny_proc() : deny_process_vm_readv();
    start();
    if (without_proc) check_proc_is_denied();
    send_and_leave();
    for (int bytes = 1; bytes <= MIB; bytes *= 4) pass_round(bytes);
    for (int round = 0; round < 50; round++) {
        MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        EQUAL(sum, round * size);
    }
    MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_fence(0, win);
    MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    EQUAL(*base, previous);
    MPI_Win_free(&win);
    return finish();
}
