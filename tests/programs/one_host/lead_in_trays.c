/* Two ranks that share a CPU trade long messages. Each then follows its RTS whole, in the trays of the last one, and so
 * arrives though its sender makes no further call and the kernel may not copy. */
#include "check.h"
#include <stdatomic.h>

enum { ROUNDS = 30, LONG = 200 * KIB };
static char out[LONG], in[LONG];

int main(void) {
    MPI_Win win;
    MPI_Request request;
    atomic_int *has_come;
    start();
    MPI_Win_allocate_shared(rank == 0 ? sizeof *has_come : 0, 1, MPI_INFO_NULL, WORLD, &has_come, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &has_come);
    if (rank == 0) *has_come = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (rank != round % 2) MPI_Irecv(in, LONG, MPI_BYTE, next, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        if (rank == round % 2) {
            fill(out, LONG, round);
            MPI_Isend(out, LONG, MPI_BYTE, next, 0, WORLD, &request);
            while (round == ROUNDS - 1 && !*has_come) usleep(1000);
        }
        wait_for(&request);
        if (rank != round % 2) CHECK(is_filled(in, LONG, round));
        if (round == ROUNDS - 1) *has_come = 1;
    }
    MPI_Win_free(&win);
    return finish();
}
