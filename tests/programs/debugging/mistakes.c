/* One mistake in each case, on three ranks. The report must give each line that ends in an exclamation mark. */
#include "cases.h"

CASE(message_types) {
    for (int i = 0; i < 50; i++) {
        if (rank == 2) MPI_Ssend(out, 3, MPI_UNSIGNED, 0, i, WORLD);               /* ! */
        if (rank == 0) MPI_Recv(in, 5, MPI_INT, MPI_ANY_SOURCE, i, WORLD, IGNORE); /* ! */
    }
}

CASE(record_types) {
    MPI_Datatype type = record(2 + 2 * rank);
    if (rank == 0) MPI_Send_init(out, 2, type, 1, 0, WORLD, &request); /* ! */
    if (rank == 1) MPI_Recv_init(in, 2, type, 0, 0, WORLD, &request);  /* ! */
    if (rank < 2) MPI_Start(&request), wait_for(&request), MPI_Request_free(&request);
    MPI_Type_free(&type);
}

CASE(second_of_two_receives) {
    MPI_Request first;
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 0) MPI_Send(out, 1, MPI_FLOAT, 1, 0, WORLD); /* ! */
    if (rank != 1) return;
    MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, &first);
    MPI_Irecv(in + 1, 1, MPI_INT, 0, 0, WORLD, &request); /* ! */
    wait_for(&request), wait_for(&first);
}

CASE(probed_types) {
    MPI_Message message;
    static char room[4096];
    MPI_Buffer_attach(room, sizeof room);
    MPI_Bsend(out, 2, MPI_DOUBLE, rank, 0, WORLD); /* ! */
    MPI_Mprobe(rank, 0, WORLD, &message, IGNORE);
    MPI_Mrecv(in, 2, MPI_INT64_T, &message, IGNORE); /* ! */
}

CASE(truncated) {
    if (rank == 0) MPI_Send(out, 9, MPI_INT, 1, 0, WORLD);        /* ! */
    if (rank == 1) MPI_Recv(in, 8, MPI_INT, 0, 0, WORLD, IGNORE); /* ! */
}

CASE(unreceived) {
    if (rank == 1) MPI_Send(out, 2, MPI_INT, 2, 41, WORLD); /* ! */
    MPI_Bcast(out, 1, MPI_INT, 0, WORLD);
}

CASE(unreceived_on_freed_communicator) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 1) MPI_Isend(out, 2, MPI_INT, 0, 41, comm, &request), MPI_Request_free(&request); /* ! */
    MPI_Barrier(WORLD);
    for (int i = 0; i < 4; i++) MPI_Comm_free(&comm), MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_free(&comm);
}

CASE(ready_too_soon) {
    /* The receive is posted in time, but only by luck. */
    if (rank == 0) usleep(100000), MPI_Rsend(out, 1, MPI_INT, 1, 0, WORLD); /* ! */
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);           /* ! */
}

CASE(ready_behind_another) {
    if (rank == 0) MPI_Irecv(in + 1, 1, MPI_INT, 1, 1, WORLD, &request);
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(50000), MPI_Isend(out + 1, 1, MPI_INT, 0, 1, WORLD, &request);
    if (rank == 1) MPI_Rsend(out, 1, MPI_INT, 0, 0, WORLD);                        /* ! */
    if (rank == 0) usleep(1500000), MPI_Recv(in, 1, MPI_INT, 1, 0, WORLD, IGNORE); /* ! */
    if (rank < 2) MPI_Wait(&request, IGNORE);
}

CASE(ring_of_sends) {
    for (int step = 0; step < 200; step++) {
        MPI_Send(out, 4, MPI_INT, next, 0, WORLD); /* ! */
        MPI_Recv(in, 4, MPI_INT, previous, 0, WORLD, IGNORE);
    }
}

CASE(tags_out_of_order) {
    if (rank == 0) MPI_Isend(out, 1, MPI_INT, 1, 1, WORLD, &request);
    if (rank == 0) MPI_Waitall(1, &request, MPI_STATUSES_IGNORE); /* ! */
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 2, WORLD);
    for (int tag = 2; rank == 1 && tag > 0; tag--) MPI_Recv(in, 1, MPI_INT, 0, tag, WORLD, IGNORE); /* ! */
}

CASE(broadcast_returns_early) {
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* ! */
    MPI_Bcast(out, 1, MPI_INT, 0, WORLD);                         /* ! */
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
}

CASE(true_deadlock) {
    MPI_Isend(out, 1, MPI_INT, next, 1, WORLD, &request);
    MPI_Recv(in, 1, MPI_INT, previous, 2, WORLD, IGNORE); /* ! */
}

CASE(other_call) {
    if (rank == 1) MPI_Bcast(out, 1, MPI_INT, 1, WORLD);              /* ! */
    if (rank != 1) MPI_Ibarrier(WORLD, &request), wait_for(&request); /* ! */
}

CASE(other_root) { MPI_Gather(out, 1, MPI_INT, in, 1, MPI_INT, rank == 2, WORLD); /* ! */ }

CASE(other_operation) {
    MPI_Iallreduce(out, in, 4, MPI_INT, rank == 2 ? MPI_PROD : MPI_SUM, WORLD, &request); /* ! */
    wait_for(&request);
}

CASE(other_count) {
    int counts[] = {1, 1, 1}, places[] = {0, 8, 16}, expected[] = {1 + (rank == 2), 1, 1};
    MPI_Alltoallv(out, counts, places, MPI_INT, in, expected, places, MPI_INT, WORLD); /* ! */
}

CASE(other_type) { MPI_Scan(out, in, 2, rank == 1 ? MPI_FLOAT : MPI_INT, MPI_MAX, WORLD); /* ! */ }

CASE(other_type_across_groups) {
    MPI_Comm both = intercommunicator();
    MPI_Bcast(out, 2, rank == 2 ? MPI_FLOAT : MPI_INT, rank ? 0 : MPI_ROOT, both); /* ! */
    MPI_Comm_free(&both);
}

CASE(other_count_of_a_neighbour) {
    MPI_Comm ring;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &ring);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1 + (rank == 1), MPI_INT, ring); /* ! */
}

CASE(never_joined) {
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) MPI_Bcast(out, 1, MPI_INT, 0, comm); /* ! */
    MPI_Comm_free(&comm);
}

CASE(never_completed) { MPI_Irecv(in, 1, MPI_INT, next, 0, WORLD, &request); /* ! */ }

CASE(leaked_communicator) {
    MPI_Comm comm;
    for (int i = 0; i < 5; i++) MPI_Comm_split(WORLD, 0, 0, &comm); /* ! */
    MPI_Comm_free(&comm);
}

CASE(leaked_plan) { MPI_Send_init(out, 1, MPI_INT, next, 0, WORLD, &request); /* ! */ }

CASE(columns_overlap) {
    MPI_Datatype column;
    MPI_Type_vector(8, 1, 16, MPI_INT, &column), MPI_Type_commit(&column);
    MPI_Irecv(in + 3, 1, column, previous, 0, WORLD, &request); /* ! */
    MPI_Send(in + 64, 8, MPI_INT, next, 0, WORLD);              /* ! */
    wait_for(&request), MPI_Type_free(&column);
}

CASE(reduction_overlaps) { MPI_Allreduce(in, in + 2, 4, MPI_INT, MPI_SUM, WORLD); /* ! */ }

CASE(source_changed) {
    MPI_Ireduce(out, in, 200, MPI_INT, MPI_SUM, 0, WORLD, &request); /* ! */
    out[199]++;
    MPI_Wait(&request, IGNORE); /* ! */
}

CASE(source_freed) {
    void *data = zeroed(MIB, 1);
    if (rank == 0) MPI_Isend(data, MIB, MPI_BYTE, 1, 0, WORLD, &request); /* ! */
    if (rank == 1) MPI_Recv(data, MIB, MPI_BYTE, 0, 0, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    free(data);
    if (rank == 0) wait_for(&request);
}

CASE(destination_changed) {
    MPI_Irecv(in, 4, MPI_INT, previous, 0, WORLD, &request); /* ! */
    in[1] = 7;
    MPI_Send(out, 4, MPI_INT, next, 0, WORLD);
    wait_for(&request);
}

CASE(put_source_changed) {
    open_window(), MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Put(out, 4, MPI_INT, next, 0, 4, MPI_INT, win); /* ! */
    out[0]++;
    MPI_Win_unlock(next, win), MPI_Win_free(&win); /* ! */
}

CASE(put_types) {
    open_window(), MPI_Win_fence(0, win);
    MPI_Put(out, 4, MPI_INT, next, 0, 2, MPI_DOUBLE, win); /* ! */
    MPI_Win_fence(0, win), MPI_Win_free(&win);
}

CASE(get_after_put) {
    open_window(), MPI_Win_lock_all(0, win);
    if (rank == 0) MPI_Put(out, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* ! */
    MPI_Win_flush_local_all(win);
    if (rank == 0) MPI_Get(in, 1, MPI_INT, 1, 3, 1, MPI_INT, win); /* ! */
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

CASE(barrier_without_flush) {
    open_window(), MPI_Win_lock_all(0, win);
    if (rank == 0) MPI_Put(out, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* ! */
    MPI_Barrier(WORLD);
    if (rank == 2) usleep(50000), MPI_Get(in, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* ! */
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

CASE(accumulates_differ) {
    open_window(), MPI_Win_fence(0, win);
    if (rank) MPI_Accumulate(out, 2, MPI_INT, 0, rank, 2, MPI_INT, rank == 1 ? MPI_SUM : MPI_MAX, win); /* ! */
    MPI_Win_fence(0, win), MPI_Win_free(&win);
}

CASE(exposed_to_two) {
    MPI_Group others = rank ? ranks(0, 0) : ranks(1, 2);
    open_window();
    if (rank == 0) MPI_Win_post(others, 0, win), MPI_Win_wait(win);
    if (rank) MPI_Win_start(others, 0, win);
    if (rank) MPI_Put(out, 2, MPI_INT, 0, rank, 2, MPI_INT, win); /* ! */
    if (rank) MPI_Win_complete(win);
    MPI_Win_free(&win), MPI_Group_free(&others);
}

CASE(false_assertion) {
    open_window(), MPI_Win_fence(0, win);
    MPI_Get(in, 1, MPI_INT, next, 0, 1, MPI_INT, win);          /* ! */
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win), MPI_Win_free(&win); /* ! */
}
