/* Two ranks have a quota of one CPU. A rank that polls must give way, or it would use up the other's time. */
#include "check.h"
#include <sched.h>
#include <sys/syscall.h>

enum { POLLS = 100 };
static int yields;

int sched_yield(void) {
    yields++;
    return syscall(SYS_sched_yield);
}

int main(void) {
    start();
    for (int i = 0; i < 100; i++) pass_round(i % 10 ? 8 : MIB);
    MPI_Barrier(WORLD);
    yields = 0;
    for (int i = 0; i < POLLS; i++) {
        int found;
        MPI_Iprobe(previous, 1, WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
    }
    CHECK(yields >= POLLS / 2);
    return finish();
}
