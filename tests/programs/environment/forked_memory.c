/* A child of fork has its own copy of the memory from MPI_Alloc_mem, as it was at the fork. */
#include "check.h"
#include <sys/wait.h>

int main(void) {
    start();
    for (int bytes = 16; bytes <= 4 * MIB; bytes *= 8) {
        char *memory, go = 0;
        int gate[2], status = -1;
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
        fill(memory, bytes, 1);
        EQUAL(pipe(gate), 0);
        pid_t child = fork();
        if (child == 0) {
            int is_old = read(gate[0], &go, 1) == 1 && is_filled(memory, bytes, 1);
            fill(memory, bytes, 3);
            _exit(!is_old);
        }
        fill(memory, bytes, 2);
        EQUAL(write(gate[1], &go, 1), 1);
        waitpid(child, &status, 0);
        EQUAL(status, 0);
        CHECK(is_filled(memory, bytes, 2));
        close(gate[0]), close(gate[1]);
        MPI_Free_mem(memory);
    }
    return finish();
}
