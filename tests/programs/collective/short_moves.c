/* Short collectives that only move data, and have fast paths. Each rank draws for each call whether its type takes one.
 */
#include "check.h"

/* Where ranks share CPUs, the blocking calls that have no root report a mismatch in other ways. */
#ifndef CROWDED
#define CROWDED 0
#endif

enum { MOST = 1200, MAX_RANKS = 32, AT_ONCE = 12, UNTOUCHED = -7 };
enum { BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, ALLTOALLV, ALLGATHER_IN_PLACE, ALLTOALL_IN_PLACE, BARRIER, KINDS };
enum { IN_PLACE_EVERY = 3 };

struct call {
    int number, kind, count, root, stride;
    int counts[MAX_RANKS], starts[MAX_RANKS], out[2 * MAX_RANKS * MOST], in[2 * MAX_RANKS * MOST + 1];
};
static struct call calls[AT_ONCE];
/* Only the second has gaps. */
static MPI_Datatype dense, spaced;

static int value(int number, int from, int to, int index) {
    return ((number % 1000 * 32 + from) * 32 + to) * 2048 + index;
}

static int blocks_received(const struct call *c) {
    int is_idle = c->kind == BCAST ? rank == c->root : c->kind == BARRIER || (c->kind == GATHER && rank != c->root);
    return is_idle ? 0 : c->kind == BCAST || c->kind == SCATTER ? 1 : size;
}

/* With no request, the call blocks. */
static int begin(struct call *c, MPI_Datatype type, MPI_Request *request) {
    int count = c->count, root = c->root, *out = c->out, *in = c->in;
    int stride = c->stride = type == spaced ? 2 : 1, block = stride * count;
    CONTEXT("call %d, kind %d, count %d", c->number, c->kind, count);
    for (int i = 0; i < size; i++) c->counts[i] = count, c->starts[i] = i * count;
    for (int i = 0; i < size * count; i++) out[stride * i] = value(c->number, rank, i / count, i % count);
    in[blocks_received(c) * block] = UNTOUCHED;
    int is_in_place = rank == root && c->number % IN_PLACE_EVERY == 0;
    switch (c->kind) {
    case BCAST:
        return RUN_OR_START(request, Bcast, bcast, rank == root ? out : in, count, type, root, WORLD);
    case GATHER:
        if (is_in_place) memcpy(in + rank * block, out, block * sizeof *out), out = MPI_IN_PLACE;
        return RUN_OR_START(request, Gather, gather, out, count, type, in, count, type, root, WORLD);
    case SCATTER:
        if (is_in_place) memcpy(in, out + rank * block, block * sizeof *out), in = MPI_IN_PLACE;
        return RUN_OR_START(request, Scatter, scatter, out, count, type, in, count, type, root, WORLD);
    case ALLGATHER:
        return RUN_OR_START(request, Allgather, allgather, out, count, type, in, count, type, WORLD);
    case ALLTOALL:
        return RUN_OR_START(request, Alltoall, alltoall, out, count, type, in, count, type, WORLD);
    case ALLTOALLV:
        return RUN_OR_START(request, Alltoallv, alltoallv, out, c->counts, c->starts, type, in, c->counts, c->starts,
                            type, WORLD);
    case ALLGATHER_IN_PLACE:
        memcpy(in + rank * block, out, block * sizeof *out);
        return RUN_OR_START(request, Allgather, allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, type, WORLD);
    case ALLTOALL_IN_PLACE:
        memcpy(in, out, size * block * sizeof *out);
        return RUN_OR_START(request, Alltoall, alltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, count, type, WORLD);
    default:
        return RUN_OR_START(request, Barrier, barrier, WORLD);
    }
}

static void check(const struct call *c) {
    int is_dealt = c->kind == SCATTER || c->kind == ALLTOALL || c->kind == ALLTOALLV || c->kind == ALLTOALL_IN_PLACE;
    int count = c->count, blocks = blocks_received(c);
    CONTEXT("call %d, kind %d, count %d", c->number, c->kind, count);
    for (int i = 0; i < blocks * count; i++)
        EQUAL(c->in[c->stride * i],
              value(c->number, blocks == 1 ? c->root : i / count, is_dealt ? rank : 0, i % count));
    EQUAL(c->in[c->stride * blocks * count], UNTOUCHED);
}

static struct call *plan(int place, int kind, int count, int root) {
    static int number;
    struct call *c = &calls[place];
    c->number = number++, c->kind = kind, c->count = count, c->root = root;
    return c;
}

/* Blocking calls come between the others, and each rank waits for those in an order of its own. */
static void at_random(int how_many, unsigned *shared, unsigned *own) {
    MPI_Request requests[AT_ONCE];
    for (int i = 0; i < how_many; i++) {
        int count = rand_r(shared) % (1 << rand_r(shared) % 12) % MOST, kind = rand_r(shared) % KINDS;
        struct call *c = plan(i, kind, count, rand_r(shared) % size);
        if (rand_r(own) % 200 == 0) usleep(200);
        requests[i] = MPI_REQUEST_NULL;
        MPI_Datatype type = (MPI_Datatype[]){MPI_INT, dense, spaced}[rand_r(own) % 3];
        EQUAL(begin(c, type, rand_r(shared) % 3 ? &requests[i] : NULL), MPI_SUCCESS);
    }
    for (int i = 0, first = rand_r(own) % how_many; i < how_many; i++) {
        wait_for(&requests[(first + i) % how_many]);
        check(&calls[(first + i) % how_many]);
    }
}

/* The last rank takes all blocks for shorter than the others do. */
static void too_little_room(int kind, int count, int blocks) {
    int is_odd = rank == size - 1;
    struct call *c = plan(0, kind, is_odd ? 2 : count, kind == GATHER ? size - 1 : 0);
    MPI_Request request;
    int code = begin(c, MPI_INT, blocks ? NULL : &request);
    if (!blocks) {
        EQUAL(code, MPI_SUCCESS);
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    /* Long blocks of an all-to-all may have an algorithm of their own, and all ranks then see the mismatch. */
    int all_see_it = kind == ALLTOALL && count == MOST && class_of(code) == MPI_ERR_NOT_SAME;
    MPI_Allreduce(MPI_IN_PLACE, &all_see_it, 1, MPI_INT, MPI_LAND, WORLD);
    if (!all_see_it) EQUAL(class_of(code), is_odd ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    if (is_odd) EQUAL(c->in[blocks_received(c) * 2], UNTOUCHED);
    c = plan(0, kind, 5, 0);
    EQUAL(begin(c, MPI_INT, NULL), MPI_SUCCESS);
    check(c);
}

/* A block that is too long spoils no other. */
static void one_long_block(void) {
    int own[] = {rank, rank}, in[MAX_RANKS];
    CONTEXT("rank 1 gathers too much");
    FAILS(MPI_Gather(own, rank == 1 ? 2 : 1, MPI_INT, in, 1, MPI_INT, 0, WORLD),
          rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    for (int i = 0; rank == 0 && i < size; i++) EQUAL(in[i], i);
}

/* A collective goes on though it is cancelled, and its communicator freed, before its root has come. */
static void never_given_up(void) {
    MPI_Comm comm;
    MPI_Request request;
    MPI_Status status;
    int data = rank;
    CONTEXT("a broadcast is cancelled");
    MPI_Comm_dup(WORLD, &comm);
    if (rank == 0) MPI_Barrier(WORLD);
    MPI_Ibcast(&data, 1, MPI_INT, 0, comm, &request);
    MPI_Cancel(&request);
    MPI_Comm_free(&comm);
    if (rank != 0) MPI_Barrier(WORLD);
    EQUAL(MPI_Wait(&request, &status), MPI_SUCCESS);
    EQUAL(ASK(MPI_Test_cancelled, &status), 0);
    EQUAL(data, 0);
}

int main(void) {
    start();
    return_errors();
    MPI_Type_contiguous(1, MPI_INT, &dense), MPI_Type_commit(&dense);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    unsigned shared = 1, own = rank;
    for (int round = 0; round < REPEATS(2000); round++) at_random(round % 8 ? 1 : AT_ONCE, &shared, &own);
    for (int kind = 0; kind < ALLTOALLV; kind++)
        for (int blocks = 0; blocks < (CROWDED && kind >= ALLGATHER ? 1 : 2); blocks++)
            too_little_room(kind, 3, blocks), too_little_room(kind, MOST, blocks);
    one_long_block();
    never_given_up();
    MPI_Type_free(&dense), MPI_Type_free(&spaced);
    return finish();
}
