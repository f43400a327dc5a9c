/* single_copy PERCENT LEAST MOST: two ranks exchange long messages, and the kernel's copies seem to take PERCENT of
 * their time. It must copy between LEAST and MOST percent of the bytes, and where it does no lead goes in vain. */
#include "check.h"
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

enum { BYTES = 200 * KIB, ROUNDS = 1500, BILLION = 1000000000 };
static long percent, copied;
static __thread long skew;

static long now(clockid_t clock) {
    struct timespec time;
    syscall(SYS_clock_gettime, clock, &time);
    return time.tv_sec * BILLION + time.tv_nsec;
}

/* The library's calls come to these two. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    long seeming = now(clock) + (clock == CLOCK_MONOTONIC ? skew : 0);
    *time = (struct timespec){seeming / BILLION, seeming % BILLION};
    return 0;
}

ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long locals, const struct iovec *remote,
                         unsigned long remotes, unsigned long flags) {
    long began = now(CLOCK_MONOTONIC);
    long count = syscall(SYS_process_vm_readv, pid, local, locals, remote, remotes, flags);
    skew += (now(CLOCK_MONOTONIC) - began) * (percent - 100) / 100;
    /* A rank that is off its CPU has the rest of a message fetched, after its receiver has asked for chunks. */
    copied += count == BYTES ? count : 0;
    return count;
}

static long bytes_sent(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    unsigned long long bytes;
    EQUAL(MPI_T_pvar_read(session, handle, &bytes), MPI_SUCCESS);
    return bytes;
}

int main(int argc, char **argv) {
    static unsigned char out[BYTES], in[BYTES];
    const long all = (long)ROUNDS * BYTES;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    CHECK(argc == 4);
    percent = atoi(argv[1]);
    start();
    ASK(MPI_T_init_thread, MPI_THREAD_SINGLE);
    MPI_T_pvar_session_create(&session);
    int variable = ASK(MPI_T_pvar_get_index, "shm_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    ASK(MPI_T_pvar_handle_alloc, session, variable, NULL, &handle);
    MPI_T_pvar_start(session, handle);
    for (int round = 0; round < ROUNDS; round++) {
        memset(out, round + rank, BYTES);
        MPI_Sendrecv(out, BYTES, MPI_BYTE, next, 0, in, BYTES, MPI_BYTE, next, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == (unsigned char)(round + next) && !memcmp(in, in + 1, BYTES - 1));
    }
    long least = atoi(argv[2]) * all / 100, most = atoi(argv[3]) * all / 100, sent = bytes_sent(session, handle);
    CONTEXT("of %ld bytes, the kernel has copied %ld, and %ld have been sent", all, copied, sent);
    CHECK(least <= copied && copied <= most);
    CHECK(least == 0 || sent <= all - least + all / 50);
    MPI_T_finalize();
    return finish();
}
