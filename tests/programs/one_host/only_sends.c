/* Rank 0 is the root of each broadcast, in each form, so it never waits. Its receive must move all the same. */
#include "check.h"
#include <sched.h>

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

int main(void) {
    MPI_Win win;
    MPI_Datatype spaced;
    struct {
        _Atomic int round, is_sent;
    } * second;
    start();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    MPI_Win_allocate_shared(rank ? 0 : sizeof *second, 1, MPI_INFO_NULL, WORLD, &second, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &second);
    if (rank == 0) second->round = 0;
    MPI_Barrier(WORLD);
    for (int way = 0, round = 0; way < 2 * FORMS; way++) {
        int form = way % FORMS, is_sent = 0, is_over[3] = {0};
        MPI_Datatype type = way < FORMS ? MPI_INT : spaced;
        MPI_Request message = MPI_REQUEST_NULL, request = MPI_REQUEST_NULL,
                    *started = form == BLOCKING ? NULL : &request;
        CONTEXT("way %d", way);
        if (form == PERSISTENT) MPI_Bcast_init(is_over, 2, type, 0, WORLD, MPI_INFO_NULL, &request);
        if (rank == 0) MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &message);
        for (int turn = 0; !*is_over; turn++) {
            CHECK(turn < 1000);
            round++;
            if (rank == 1 && turn == 5) MPI_Issend(NULL, 0, MPI_INT, 0, 0, WORLD, &message);
            if (rank == 1 && turn >= 5) MPI_Test(&message, &is_sent, MPI_STATUS_IGNORE);
            if (rank == 1) second->is_sent = is_sent;
            if (rank == 1) second->round = round;
            while (second->round < round) sched_yield();
            if (rank == 0) *is_over = second->is_sent;
            if (form == PERSISTENT)
                MPI_Start(&request);
            else
                RUN_OR_START(started, Bcast, bcast, is_over, 2, type, 0, WORLD);
            wait_for(&request);
        }
        wait_for(&message);
        if (form == PERSISTENT) MPI_Request_free(&request);
    }
    MPI_Type_free(&spaced), MPI_Win_free(&win);
    return finish();
}
