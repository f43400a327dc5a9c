/* Rank 0 is the last to each non-blocking or persistent collective, so it never waits. Its receive must move all the
 * same. */
#include "check.h"
#include <sched.h>

int main(void) {
    MPI_Win win;
    MPI_Datatype derived;
    _Atomic int *started;
    start();
    MPI_Type_contiguous(1, MPI_INT, &derived), MPI_Type_commit(&derived);
    MPI_Win_allocate_shared(rank ? 0 : sizeof *started, 1, MPI_INFO_NULL, WORLD, &started, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &started);
    if (rank == 0) *started = 0;
    MPI_Barrier(WORLD);
    for (int form = 0, round = 0; form < 3; form++) {
        int is_sent = 0, is_over = 0;
        MPI_Request message = MPI_REQUEST_NULL, request;
        if (form == 2) MPI_Allreduce_init(&is_sent, &is_over, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &request);
        if (rank == 0) MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &message);
        for (int turn = 0; !is_over; turn++) {
            CHECK(turn < 1000);
            if (rank == 1 && turn == 5) MPI_Issend(NULL, 0, MPI_INT, 0, 0, WORLD, &message);
            if (rank == 1 && turn >= 5) MPI_Test(&message, &is_sent, MPI_STATUS_IGNORE);
            for (round++; rank == 0 && *started < round;) sched_yield();
            if (form < 2) MPI_Iallreduce(&is_sent, &is_over, 1, form ? derived : MPI_INT, MPI_MAX, WORLD, &request);
            if (form == 2) MPI_Start(&request);
            if (rank == 1) *started = round;
            wait_for(&request);
        }
        wait_for(&message);
        if (form == 2) MPI_Request_free(&request);
    }
    MPI_Type_free(&derived), MPI_Win_free(&win);
    return finish();
}
