/* The ranks in C of a job whose others run `jobs.rs beside-c`. */
#include "check.h"

int main(void) {
    static double sums[100000];
    start();
    for (int count = 1; count <= 100000; count += 99999) {
        for (int i = 0; i < count; i++) sums[i] = 1;
        MPI_Allreduce(MPI_IN_PLACE, sums, count, MPI_DOUBLE, MPI_SUM, WORLD);
        MPI_Sendrecv_replace(sums, count, MPI_DOUBLE, (rank + 1) % size, 0, (rank + size - 1) % size, 0, WORLD,
                             MPI_STATUS_IGNORE);
        CHECK(sums[0] == size && sums[count - 1] == size);
    }
    if (rank == 0) puts("passed");
    return MPI_Finalize();
}
