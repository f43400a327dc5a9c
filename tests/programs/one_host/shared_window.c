/* All ranks share memory, and reach each other's part of a shared window with plain loads. */
#include "check.h"

int main(void) {
    MPI_Comm host;
    MPI_Win win;
    MPI_Aint bytes;
    disp_t unit;
    int *mine, *first, *theirs;
    start();
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    EQUAL(ASK(MPI_Comm_compare, host, WORLD), MPI_CONGRUENT);
    C(MPI_Win_allocate_shared)(rank * sizeof(int), sizeof(int), MPI_INFO_NULL, host, &mine, &win);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
    for (int i = 0; i < rank; i++) mine[i] = rank;
    MPI_Win_sync(win);
    MPI_Barrier(host);
    MPI_Win_sync(win);

    /* Rank 0 has nothing, so the first part is that of rank 1. The others follow without gaps. */
    C(MPI_Win_shared_query)(win, MPI_PROC_NULL, &bytes, &unit, &first);
    EQUAL(bytes, sizeof(int));
    for (int who = 1; who < size; who++) {
        C(MPI_Win_shared_query)(win, who, &bytes, &unit, &theirs);
        CHECK(bytes == 4 * who && unit == 4 && theirs == first + who * (who - 1) / 2 && theirs[who - 1] == who);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Comm_free(&host);
    return finish();
}
