/* Sends from one buffer as often as the argument says, and then puts as often: all of it, and a value on the stack. */
#include "check.h"
#include <sys/mman.h>

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int times = atoi(argv[1]);
    /* The shim's cache works on shared memory. */
    char *out = mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0), *in = out + MIB;
    CHECK(out != MAP_FAILED);
    start();
    for (int i = 0; i < times; i++) {
        fill(out, MIB, rank + i);
        MPI_Sendrecv(out, MIB, MPI_BYTE, next, 0, in, MIB, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(is_filled(in, MIB, previous + i));
    }
    MPI_Win win;
    MPI_Win_create(in, MIB, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < times; i++) {
        MPI_Put(out, MIB, MPI_BYTE, next, 0, MIB, MPI_BYTE, win);
        MPI_Win_flush(next, win);
        MPI_Put(&i, 1, MPI_INT, next, 0, 1, MPI_INT, win);
        MPI_Win_flush(next, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    CHECK(*(int *)in == times - 1 && in[MIB - 1] == (char)pattern(MIB - 1, previous + times - 1));
    return finish();
}
