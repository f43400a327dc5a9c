/* The last rank fails in the way that the case names. The message must give each line that ends in an exclamation mark.
 */
#include "cases.h"
#include <signal.h>
#include <sys/prctl.h>

static int *volatile nowhere;

/* No test leaves a core dump behind. */
__attribute__((constructor)) static void dump_no_core(void) { prctl(PR_SET_DUMPABLE, 0); }

static void unless_last(void) {
    if (rank < size - 1) MPI_Recv(in, 1, MPI_INT, size - 1, 0, WORLD, IGNORE);
}

CASE(bad_argument) {
    unless_last();
    EQUAL(MPI_Send(out, 1, MPI_INT, 77, 0, WORLD), 0); /* ! */
}

CASE(aborted) {
    unless_last();
    EQUAL(MPI_Abort(WORLD, 3), 0); /* ! */
}

CASE(deadlock) { EQUAL(MPI_Recv(in, 1, MPI_INT, next, 0, WORLD, IGNORE), 0); /* ! */ }

CASE(all_crash) { *nowhere = 1; /* ! */ }

CASE(corrupt_heap) {
    unless_last();
    char *volatile inside = (char *)zeroed(4000, 1) + 16;
    free(inside); /* ! */
    puts("survived");
}

__attribute__((noinline)) static int descend(volatile int depth) { return depth < 0 ? 0 : descend(depth + 1) + depth; }

CASE(stack_overflow) {
    unless_last();
    printf("%d\n", descend(0));
}

CASE(wild_jump) {
    void (*volatile wild)(void) = NULL;
    unless_last();
    wild(); /* cppcheck-suppress nullPointer */
    puts("survived");
}

static void own_handler(int number) { _exit(number == SIGSEGV ? 42 : 1); }

__attribute__((constructor)) static void set_handler(int argc, char **argv) {
    if (argc > 2 && !strcmp(argv[2], "with a handler")) signal(SIGSEGV, own_handler);
}

CASE(window_freed_in_epoch) {
    open_window(), MPI_Win_fence(0, win);
    MPI_Put(out, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    EQUAL(MPI_Win_free(&win), 0); /* ! */
}
