/* Under KEEL_GPU_DIRECT, long data never passes through the host. The ranks take the two GPUs in turn. */
#include "gpu.h"
#include <sched.h>

enum { LONGEST = 41 * MIB + 5, MANY = 40, BLOCKS = 5000 };

static void every_length(void) {
    for (int bytes = 64 * KIB + 1; bytes <= LONGEST;
         bytes = bytes < 4 * MIB ? 64 * (bytes - 1) : bytes + 37 * MIB + 5) {
        char *out = on_device(bytes, rank), *in = on_device(bytes, 99);
        pass_on(out, in, bytes);
        CHECK(holds(in, bytes, previous));
        release(out), release(in);
    }
}

static void many_at_once(void) {
    MPI_Request requests[2 * MANY];
    char *out = on_device(MANY * 100 * KIB, rank), *in = on_device(MANY * 100 * KIB, 99);
    for (int i = 0; i < MANY; i++) {
        int back = MANY - 1 - i;
        MPI_Irecv(in + i * 100 * KIB, 100 * KIB, MPI_BYTE, previous, i, WORLD, &requests[i]);
        MPI_Isend(out + back * 100 * KIB, 100 * KIB, MPI_BYTE, next, back, WORLD, &requests[MANY + i]);
    }
    MPI_Waitall(2 * MANY, requests, MPI_STATUSES_IGNORE);
    CHECK(holds(in, MANY * 100 * KIB, previous));
    release(out), release(in);
}

static void truncated(void) {
    char *out = on_device(9 * MIB, rank), *in = on_device(5 * MIB, 99);
    FAILS(MPI_Sendrecv(out, 9 * MIB, MPI_BYTE, next, 0, in, 5 * MIB, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE),
          MPI_ERR_TRUNCATE);
    CHECK(holds(in, 5 * MIB, previous));
    release(out), release(in);
}

/* Does on the GPU and on the host alike: a message with the type at both ends, and packing it. */
static void scattered(MPI_Datatype type, int offset, int span) {
    type = committed(type);
    int bytes = ASK(MPI_Type_size, type);
    char *host[3], *device[3];
    for (int i = 0; i < 3; i++)
        host[i] = filled(zeroed(span, 1), span, rank + i), device[i] = on_device(span, rank + i);
    long before = steer("double_copies", 0) + steer("double_launches", 0);
    for (char **at = host; at; at = at == host ? device : NULL) {
        MPI_Sendrecv(at[0] + offset, 1, type, next, 0, at[1] + offset, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Pack(at[0] + offset, 1, type, at[2], bytes, &(int){0}, WORLD);
    }
    CHECK(EITHER(0, 1) || steer("double_copies", 0) + steer("double_launches", 0) - before < 20);
    for (int i = 0; i < 3; i++) {
        char *got = zeroed(span, 1);
        copy(got, device[i], span);
        CHECK(!memcmp(got, host[i], span));
        free(got), free(host[i]), release(device[i]);
    }
    MPI_Type_free(&type);
}

static void datatypes(void) {
    MPI_Datatype type;
    static int lengths[BLOCKS], places[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) lengths[i] = 8 + pattern(i, 0) % 24, places[i] = (i * 7 % BLOCKS) * 40 + i % 8;
    MPI_Type_indexed(BLOCKS, lengths, places, MPI_BYTE, &type);
    scattered(type, 0, 40 * BLOCKS);
    MPI_Type_vector(20000, 1, -3, MPI_FLOAT, &type);
    scattered(type, 12 * 19999, 12 * 20000);
    MPI_Type_vector(3, 5001, 7000, MPI_DOUBLE, &type);
    scattered(type, 8, 8 * 21000);
    MPI_Type_create_subarray(3, (int[]){60, 60, 8}, (int[]){58, 58, 3}, (int[]){1, 1, 2}, MPI_ORDER_C, MPI_DOUBLE,
                             &type);
    scattered(type, 0, 8 * 60 * 60 * 8);
}

static void collectives(void) {
    int each = 300 * KIB;
    char *all = on_device(size * each, rank ? 99 : 0), *other = on_device(size * each, 99);
    for (int round = 0; round < 5; round++) MPI_Bcast(all, size * each, MPI_BYTE, 0, WORLD);
    MPI_Alltoall(all, each, MPI_BYTE, other, each, MPI_BYTE, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, 0, MPI_BYTE, other, each, MPI_BYTE, WORLD);
    CHECK(holds(other, size * each, 0));
    MPI_Allgather(all + rank * each, each, MPI_BYTE, filled(other, size * each, 99), each, MPI_BYTE, WORLD);
    CHECK(holds(other, size * each, 0));
    release(all), release(other);
}

/* Rank 1 takes all slots of rank 0, or all but one, and stays out of MPI until rank 2 has its message. Before that one
 * goes a message whose buffer is too short. */
static void an_absent_receiver(int bytes) {
    MPI_Win win;
    MPI_Request request;
    _Atomic int *stage;
    char *data = on_device(LONGEST, rank);
    MPI_Win_allocate_shared(rank ? 0 : sizeof *stage, 1, MPI_INFO_NULL, WORLD, &stage, &win);
    MPI_Win_shared_query(win, 0, &(MPI_Aint){0}, &(int){0}, &stage);
    if (rank == 0) *stage = 0;
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Isend(data, bytes, MPI_BYTE, 1, 0, WORLD, &request);
        while (*stage == 0) sched_yield();
        for (int i = 0; i < 100; i++) MPI_Iprobe(1, 0, WORLD, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Request faulty;
        MPI_Isend(data + LONGEST - 1, is_double() * MIB, MPI_BYTE, 2, 1, WORLD, &faulty);
        MPI_Send(data, MIB, MPI_BYTE, 2, 0, WORLD);
        FAILS(MPI_Wait(&faulty, MPI_STATUS_IGNORE), is_double() ? MPI_ERR_BUFFER : MPI_SUCCESS);
        wait_for(&request);
    } else if (rank == 1) {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data, LONGEST, MPI_BYTE, 0, 0, WORLD, &request);
        for (*stage = 1; *stage == 1;) usleep(1000);
        wait_for(&request);
    } else if (rank == 2) {
        MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Irecv(data + MIB, MIB, MPI_BYTE, 0, 1, WORLD, &request);
        MPI_Recv(data, MIB, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), is_double() ? MPI_ERR_OTHER : MPI_SUCCESS);
        *stage = 2;
    }
    CHECK(rank > 2 || holds(data, rank == 2 ? MIB : bytes, 0));
    MPI_Win_free(&win), release(data);
}

int main(void) {
    start();
    return_errors();
    use_device(rank % 2);
    long own = steer("double_live", 0);
    every_length(), many_at_once(), truncated(), datatypes(), collectives();
    EQUAL(steer("double_host_bytes", 0), 0);
    if (size > 2) an_absent_receiver(28 * MIB), an_absent_receiver(LONGEST);
    int status = finish();
    EQUAL(steer("double_live", 0), own);
    return status;
}
