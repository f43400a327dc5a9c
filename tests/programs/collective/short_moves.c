/* Short collectives that only move data, and have fast paths. Each rank draws for each call whether its type takes one.
 */
#include "check.h"

enum { MOST = 1200, MAX_RANKS = 32, UNTOUCHED = -7 };
enum { BCAST, GATHER, SCATTER, ALLGATHER, ALLTOALL, ALLTOALLV, ALLGATHER_IN_PLACE, KINDS };
static int out[MAX_RANKS * MOST], in[MAX_RANKS * MOST + 1];

static int value(int round, int from, int to, int index) { return ((round * 32 + from) * 32 + to) * 2048 + index; }

static int call(int kind, int count, int room, MPI_Datatype type, int root) {
    int counts[MAX_RANKS], rooms[MAX_RANKS], starts[MAX_RANKS], places[MAX_RANKS];
    for (int i = 0; i < size; i++) counts[i] = count, rooms[i] = room, starts[i] = i * count, places[i] = i * room;
    switch (kind) {
    case BCAST:
        return rank == root ? MPI_Bcast(out, count, type, root, WORLD) : MPI_Bcast(in, room, type, root, WORLD);
    case GATHER:
        return MPI_Gather(out, count, type, in, room, type, root, WORLD);
    case SCATTER:
        return MPI_Scatter(out, count, type, in, room, type, root, WORLD);
    case ALLGATHER:
        return MPI_Allgather(out, count, type, in, room, type, WORLD);
    case ALLTOALL:
        return MPI_Alltoall(out, count, type, in, room, type, WORLD);
    case ALLGATHER_IN_PLACE:
        memcpy(in + rank * room, out, count * sizeof *out);
        return MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, room, type, WORLD);
    default:
        return MPI_Alltoallv(out, counts, starts, type, in, rooms, places, type, WORLD);
    }
}

static void move(int round, int kind, int count, MPI_Datatype type, int root) {
    int is_dealt = kind == SCATTER || kind == ALLTOALL || kind == ALLTOALLV;
    int has_one_writer = kind == BCAST || kind == SCATTER;
    int is_idle = kind == BCAST ? rank == root : kind == GATHER && rank != root;
    int blocks = is_idle ? 0 : has_one_writer ? 1 : size;
    CONTEXT("round %d, kind %d, count %d", round, kind, count);
    for (int i = 0; i < size * count; i++) out[i] = value(round, rank, i / count, i % count);
    in[blocks * count] = UNTOUCHED;
    EQUAL(call(kind, count, count, type, root), MPI_SUCCESS);
    for (int i = 0; i < blocks * count; i++)
        EQUAL(in[i], value(round, has_one_writer ? root : i / count, is_dealt ? rank : 0, i % count));
    EQUAL(in[blocks * count], UNTOUCHED);
}

/* The last rank takes all blocks for shorter than the others do. */
static void too_little_room(int kind, int count) {
    int is_odd = rank == size - 1, own = is_odd ? 2 : count, blocks = kind == BCAST || kind == SCATTER ? 1 : size;
    CONTEXT("kind %d, %d values into 2", kind, count);
    in[blocks * 2] = UNTOUCHED;
    int code = call(kind, own, own, MPI_INT, kind == GATHER ? size - 1 : 0);
    EQUAL(class_of(code), is_odd ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    if (is_odd) EQUAL(in[blocks * 2], UNTOUCHED);
}

/* A block that is too long spoils no other. */
static void one_long_block(void) {
    int own[] = {rank, rank};
    CONTEXT("rank 1 gathers too much");
    FAILS(MPI_Gather(own, rank == 1 ? 2 : 1, MPI_INT, in, 1, MPI_INT, 0, WORLD),
          rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    for (int i = 0; rank == 0 && i < size; i++) EQUAL(in[i], i);
}

int main(void) {
    MPI_Datatype derived;
    start();
    return_errors();
    MPI_Type_contiguous(1, MPI_INT, &derived), MPI_Type_commit(&derived);
    unsigned shared = 1, own = rank;
    for (int round = 0; round < REPEATS(2000); round++) {
        int count = rand_r(&shared) % (1 << rand_r(&shared) % 12) % MOST, kind = rand_r(&shared) % KINDS;
        if (rand_r(&own) % 200 == 0) usleep(200);
        move(round, kind, count, rand_r(&own) % 3 ? MPI_INT : derived, rand_r(&shared) % size);
    }
    for (int kind = 0; kind < ALLTOALLV; kind++) {
        too_little_room(kind, 3), too_little_room(kind, MOST);
        move(0, kind, 5, MPI_INT, 0);
    }
    one_long_block();
    MPI_Type_free(&derived);
    return finish();
}
