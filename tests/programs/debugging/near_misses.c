/* Correct programs that come close to a mistake, on three ranks. The checker must have nothing to say. */
#include "cases.h"

CASE(equal_signatures) {
    MPI_Datatype type = record(2), pairs;
    MPI_Type_vector(3, 1, 2, MPI_2INT, &pairs), MPI_Type_commit(&pairs);
    MPI_Sendrecv(out, 1, pairs, next, 0, in, 9, MPI_INT, previous, 0, WORLD, IGNORE);
    MPI_Sendrecv(out, 2, MPI_INT, next, 0, in, 3, type, previous, 0, WORLD, IGNORE);
    MPI_Sendrecv(out, 0, MPI_FLOAT, next, 0, in, 1, type, previous, 0, WORLD, IGNORE);
    MPI_Sendrecv(out, 2, type, next, 0, in, sizeof in, MPI_PACKED, previous, 0, WORLD, IGNORE);
    MPI_Bcast(out, rank ? 6 : 1, rank ? MPI_INT : pairs, 0, WORLD);
    MPI_Bcast(out, rank ? 2 : 8, rank ? MPI_INT : MPI_PACKED, 0, WORLD);
    MPI_Type_free(&type), MPI_Type_free(&pairs);
}

CASE(receives_completed_in_reverse) {
    MPI_Request first;
    MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &first);
    MPI_Irecv(in + 1, 1, MPI_FLOAT, previous, 0, WORLD, &request);
    MPI_Send(out, 1, MPI_INT, next, 0, WORLD), MPI_Send(out, 1, MPI_FLOAT, next, 0, WORLD);
    wait_for(&request), wait_for(&first);
}

CASE(interleaved_columns) {
    MPI_Datatype column;
    MPI_Request requests[4];
    MPI_Type_vector(8, 1, 16, MPI_INT, &column), MPI_Type_commit(&column);
    for (int i = 0; i < 2; i++) MPI_Irecv(in + i, 1, column, previous, i, WORLD, &requests[i]);
    for (int i = 0; i < 2; i++) MPI_Isend(in + 2, 1, column, next, i, WORLD, &requests[2 + i]);
    MPI_Type_free(&column);
    in[3]++;
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

CASE(one_buffer_for_both) {
    MPI_Sendrecv(in, 4, MPI_INT, MPI_PROC_NULL, 0, in, 4, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
    in[0] = rank;
    MPI_Isendrecv_replace(in, 4, MPI_INT, next, 0, previous, 0, WORLD, &request), wait_for(&request);
    EQUAL(in[0], previous);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 2, MPI_INT, WORLD);
    MPI_Gather(rank ? (void *)out : MPI_IN_PLACE, 1, MPI_INT, in, 1, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, in, 2, MPI_INT, MPI_SUM, WORLD);
}

CASE(buffer_changed_between_uses) {
    MPI_Send_init(out, 1, MPI_INT, next, 0, WORLD, &request);
    for (int step = 0; step < 3; step++) {
        out[0] = step;
        MPI_Start(&request), MPI_Recv(in, 1, MPI_INT, previous, 0, WORLD, IGNORE);
        EQUAL(in[0], step);
        for (int is_done = 0; !is_done;) MPI_Request_get_status(request, &is_done, IGNORE);
        out[0] = -1;
        wait_for(&request);
    }
    MPI_Request_free(&request);
}

CASE(cancelled_and_freed) {
    MPI_Status status;
    MPI_Issend(out, 1, MPI_INT, next, 5, WORLD, &request), MPI_Cancel(&request), MPI_Wait(&request, &status);
    CHECK(ASK(MPI_Test_cancelled, &status));
    MPI_Irecv(in, 1, MPI_INT, next, 6, WORLD, &request), MPI_Cancel(&request), wait_for(&request);
    MPI_Isend(out, 1, MPI_INT, next, 7, WORLD, &request), MPI_Request_free(&request);
    MPI_Recv(in, 1, MPI_INT, previous, 7, WORLD, IGNORE);
}

CASE(numbers_of_cancelled_receives_come_round) {
    for (int i = 0; i < 5000; i++)
        MPI_Irecv(in, 1, MPI_CHAR, rank, 6, WORLD, &request), MPI_Cancel(&request), wait_for(&request);
    for (int i = 0; i < 500; i++) {
        MPI_Isend(out, 8, MPI_DOUBLE, rank, 7, WORLD, &request);
        MPI_Recv(in, 8, MPI_DOUBLE, rank, 7, WORLD, IGNORE), wait_for(&request);
    }
}

CASE(buffered_ring) {
    void *room;
    int bytes;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(out, 4, MPI_INT, next, 0, WORLD);
    out[0]++;
    MPI_Recv(in, 4, MPI_INT, previous, 0, WORLD, IGNORE);
    MPI_Buffer_detach(&room, &bytes);
}

CASE(ready_in_time) {
    MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, &request), MPI_Barrier(WORLD);
    MPI_Rsend(out, 1, MPI_INT, next, 0, WORLD), wait_for(&request);
    MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, &request);
    MPI_Sendrecv(NULL, 0, MPI_INT, previous, 1, NULL, 0, MPI_INT, next, 1, WORLD, IGNORE);
    MPI_Rsend(out, 1, MPI_INT, next, 0, WORLD), wait_for(&request);
    MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, &request);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 2, WORLD, IGNORE);
    if (rank == 0) MPI_Ssend(NULL, 0, MPI_INT, 1, 2, WORLD), MPI_Rsend(out, 1, MPI_INT, 1, 0, WORLD);
    if (rank) MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
    wait_for(&request);
}

CASE(ready_to_itself) {
    MPI_Irecv(in, 1, MPI_INT, rank, 0, WORLD, &request);
    MPI_Rsend(out, 1, MPI_INT, rank, 0, WORLD), wait_for(&request);
}

CASE(slow_receiver) {
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) usleep(900000), MPI_Recv(in, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

CASE(idle_ranks_of_a_group) {
    MPI_Comm both = intercommunicator();
    int root = rank == 0 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Reduce(out, in, rank == 1 ? 7 : 2, MPI_INT, rank == 1 ? MPI_OP_NULL : MPI_SUM, root, both);
    MPI_Allgather(out, rank ? 1 : 2, MPI_INT, in, rank ? 2 : 1, MPI_INT, both);
    MPI_Comm_free(&both);
}

CASE(ordered_accesses) {
    open_window(), MPI_Win_lock_all(0, win);
    for (int turn = 0; turn < size; turn++) {
        if (rank == turn) MPI_Put(out, 4, MPI_INT, 0, 0, 4, MPI_INT, win), MPI_Win_flush(0, win);
        if (rank == turn) MPI_Get(in, 4, MPI_INT, 0, 0, 4, MPI_INT, win), MPI_Win_flush_local(0, win);
        MPI_Barrier(WORLD);
    }
    MPI_Win_unlock_all(win), MPI_Win_fence(0, win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Put(out, 4, MPI_INT, 0, 0, 4, MPI_INT, win);
    MPI_Win_unlock(0, win), MPI_Win_free(&win);
}

CASE(message_from_before_the_lock) {
    open_window();
    if (rank == 1) usleep(100000);
    MPI_Win_lock_all(0, win);
    if (rank == 0) MPI_Put(out, 4, MPI_INT, 2, 0, 4, MPI_INT, win), MPI_Win_flush(2, win);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, IGNORE), MPI_Get(in, 4, MPI_INT, 2, 0, 4, MPI_INT, win);
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

CASE(accesses_under_a_lock_of_atomics) {
    int free_value = 0, taken = 1, old;
    cells[100] = 0;
    open_window(), MPI_Win_lock_all(0, win);
    do MPI_Compare_and_swap(&taken, &free_value, &old, MPI_INT, 0, 100, win), MPI_Win_flush(0, win);
    while (old);
    MPI_Put(out, 4, MPI_INT, 1, 0, 4, MPI_INT, win), MPI_Win_flush(1, win);
    MPI_Fetch_and_op(&free_value, &old, MPI_INT, 0, 100, MPI_REPLACE, win);
    MPI_Win_unlock_all(win), MPI_Win_free(&win);
}

CASE(compatible_accesses) {
    open_window(), MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Get(in, 4, MPI_INT, 0, 0, 4, MPI_INT, win);
    MPI_Put(cells, 1, MPI_INT, 0, 4 + rank, 1, MPI_INT, win);
    MPI_Accumulate(out, 2, MPI_INT, 0, 10, 2, MPI_INT, MPI_SUM, win);
    MPI_Get_accumulate(NULL, 0, MPI_INT, in + 4, 2, MPI_INT, 0, 10, 2, MPI_INT, MPI_NO_OP, win);
    MPI_Accumulate(out, 1, MPI_INT, 0, 20 + rank, 1, MPI_INT, MPI_REPLACE, win);
    MPI_Accumulate(out, 1, MPI_INT, 0, 20 + rank, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win), MPI_Win_free(&win);
}

static int free_at_the_end(MPI_Comm self, int key, void *value, void *state) {
    (void)self, (void)key, (void)state;
    MPI_Barrier(*(MPI_Comm *)value);
    return MPI_Comm_free(value);
}

static MPI_Info late;
static void free_at_exit(void) { MPI_Info_free(&late); }

CASE(freed_late) {
    static MPI_Comm comm;
    int key;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &comm);
    MPI_Info_create(&late), atexit(free_at_exit);
}
