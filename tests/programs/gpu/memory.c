/* Buffers on two GPUs and in managed memory, with a driver that is loaded late; and what MPI holds of them. */
#include "gpu.h"

enum { LONG = 3 * MIB + 5, MANY = 24, ROWS = 100000 };

static void kinds(void) {
    for (int bytes = 1; bytes <= LONG; bytes = bytes * 19 + 3) {
        void *managed, *pinned, *out = on_device(bytes, rank);
        CALL(EITHER("cuMemAllocManaged", "hipMallocManaged"), (void **, size_t, unsigned), &managed, bytes, 1);
        CALL(EITHER("cuMemHostAlloc", "hipHostMalloc"), (void **, size_t, unsigned), &pinned, bytes, 0);
        pass_on(out, managed, bytes);
        CHECK(holds(managed, bytes, previous));
        long before = steer("double_copies", 0);
        pass_on(filled(pinned, bytes, rank), filled(zeroed(bytes, 1), bytes, 0), bytes);
        EQUAL(steer("double_copies", 0), before);
        release(out), release(managed);
        CALL(EITHER("cuMemFreeHost", "hipHostFree"), (void *), pinned);
    }
}

static void many_at_once(char *elsewhere) {
    MPI_Request requests[2 * MANY];
    char *in[MANY];
    for (int i = 0; i < MANY; i++) {
        in[i] = on_device(LONG, 99);
        MPI_Irecv(in[i], LONG, MPI_BYTE, previous, i, WORLD, &requests[i]);
        MPI_Isend(elsewhere, LONG, MPI_BYTE, next, MANY - 1 - i, WORLD, &requests[MANY + i]);
    }
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++) CHECK(holds(in[i], LONG, previous)), release(in[i]);
    CHECK(steer("double_pinned", 0) <= 2 * 17 * 512 * KIB);
}

static void used_again(void) {
    MPI_Request requests[2];
    char *out = on_device(LONG, 0), *in = on_device(LONG, 0);
    MPI_Recv_init(in, LONG, MPI_BYTE, previous, 0, WORLD, &requests[0]);
    MPI_Send_init(out, LONG, MPI_BYTE, next, 0, WORLD, &requests[1]);
    for (int round = 1; round < 4; round++) {
        filled(out, LONG, round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(holds(in, LONG, round));
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    release(out), release(in);
}

static void a_column_is_no_copy_a_cell(void) {
    MPI_Datatype column;
    MPI_Type_vector(ROWS, 1, 3, MPI_DOUBLE, &column);
    column = committed(column);
    char *out = on_device(24 * ROWS, 1), *in = on_device(24 * ROWS, 2), *got = zeroed(24, ROWS);
    long before = steer("double_copies", 0);
    MPI_Sendrecv(out, 1, column, next, 0, in, 1, column, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(steer("double_copies", 0) - before < 20);
    copy(got, in, 24 * ROWS);
    for (int i = 0; i < 24 * ROWS; i++) EQUAL((unsigned char)got[i], pattern(i, i % 24 < 8 ? 1 : 2));
    MPI_Type_free(&column);
    release(out), release(in);
}

static void a_header_on_the_host(void) {
    int header = rank;
    char *body = on_device(1000, rank);
    MPI_Datatype both;
    MPI_Type_create_hindexed(2, (int[]){4, 1000}, (MPI_Aint[]){(MPI_Aint)&header, (MPI_Aint)body}, MPI_BYTE, &both);
    both = committed(both);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(header == previous && holds(body, 1000, previous));
    MPI_Type_free(&both);
    release(body);
}

static void two_arrays(void) {
    char *one = on_device(1000, rank), *other = on_device(1000, rank);
    MPI_Aint places[] = {(MPI_Aint)(one < other ? one : other), (MPI_Aint)(one < other ? other : one)};
    MPI_Datatype both;
    MPI_Type_create_hindexed_block(2, 1000, places, MPI_BYTE, &both);
    both = committed(both);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, both, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(holds(one, 1000, previous) && holds(other, 1000, previous));
    MPI_Type_free(&both);
    release(one), release(other);
}

static void attached(void) {
    MPI_Win win;
    long *counter = on_device(8, 0), value = 0, one = 1;
    MPI_Aint theirs = (MPI_Aint)counter;
    copy(counter, &value, 8);
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, counter, 8);
    MPI_Bcast(&theirs, 1, MPI_AINT, 0, WORLD);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, theirs, 1, MPI_LONG, MPI_SUM, win);
    MPI_Win_fence(0, win);
    copy(&value, counter, 8);
    EQUAL(value, rank ? 0 : size);
    MPI_Win_detach(win, counter);
    MPI_Win_free(&win);
    release(counter);
}

int main(void) {
    start();
    pass_round(MIB);
    CHECK(!dlopen(DRIVER, RTLD_NOW | RTLD_NOLOAD));
    use_device(1);
    char *elsewhere = on_device(LONG, rank);
    use_device(0);
    long own = steer("double_live", 0);
    kinds();
    many_at_once(elsewhere);
    used_again();
    a_column_is_no_copy_a_cell();
    a_header_on_the_host();
    two_arrays();
    attached();
    int status = finish();
    EQUAL(steer("double_live", 0), own);
    return status;
}
