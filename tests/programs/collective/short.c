/* Short reductions, which have fast paths. A type with gaps takes none, and each rank draws its type for each call. */
#include "check.h"

/* The counts are below 2 to the power of this. */
#ifndef BITS
#define BITS 8
#endif

enum { MOST = 1 << BITS, AT_ONCE = 12, UNTOUCHED = 7 };
enum { ALLREDUCE, REDUCE, SCAN, EXSCAN, REDUCE_SCATTER, KINDS };
enum { PREDEFINED, DENSE, SPACED, TYPES };
static MPI_Datatype types[TYPES];
static MPI_Op composition;

struct call {
    int number, kind, count, root, is_in_place, is_users, stride;
    unsigned out[2 * MOST], in[2 * MOST];
};

/* A value is the map x -> high * x + low of its two halves. */
static unsigned compose(unsigned first, unsigned second) {
    return (first >> 16) * (second >> 16) << 16 | (((second >> 16) * (first & 0xffff) + second) & 0xffff);
}

static void compose_all(void *in, void *inout, int *count, MPI_Datatype *type) {
    unsigned *first = in, *second = inout;
    for (int i = 0, stride = *type == types[SPACED] ? 2 : 1; i < stride * *count; i += stride)
        second[i] = compose(first[i], second[i]);
}

static unsigned value(const struct call *c, int from, int index) {
    return (3u + 2 * from) << 16 | ((c->number + index * (from + 1)) & 0xffff);
}

static void begin(struct call *c, int type_number, MPI_Request *request) {
    MPI_Datatype type = types[type_number];
    MPI_Op op = c->is_users ? composition : MPI_SUM;
    int count = c->count, is_in_place = c->is_in_place && (c->kind != REDUCE || rank == c->root);
    c->stride = type_number == SPACED ? 2 : 1;
    for (int i = 0; i < count; i++) {
        c->out[c->stride * i] = value(c, rank, i);
        c->in[c->stride * i] = is_in_place ? value(c, rank, i) : UNTOUCHED;
    }
    const void *out = is_in_place ? MPI_IN_PLACE : c->out;
    void *in = c->kind == EXSCAN && rank == 0 && !is_in_place ? NULL : c->in;
    if (c->kind == ALLREDUCE) RUN_OR_START(request, Allreduce, allreduce, out, in, count, type, op, WORLD);
    if (c->kind == REDUCE) RUN_OR_START(request, Reduce, reduce, out, in, count, type, op, c->root, WORLD);
    if (c->kind == SCAN) RUN_OR_START(request, Scan, scan, out, in, count, type, op, WORLD);
    if (c->kind == EXSCAN) RUN_OR_START(request, Exscan, exscan, out, in, count, type, op, WORLD);
    if (c->kind != REDUCE_SCATTER) return;
    /* The root gets what is left over, which may be most. */
    static int all_counts[AT_ONCE][64];
    int *counts = all_counts[c->number % AT_ONCE];
    for (int i = 0; i < size; i++)
        counts[i] = i == c->root ? count - (size - 1) * (count / 2 / size) : count / 2 / size;
    RUN_OR_START(request, Reduce_scatter, reduce_scatter, out, in, counts, type, op, WORLD);
}

static void check(const struct call *c) {
    int terms = (int[]){size, rank == c->root ? size : 0, rank + 1, rank, size}[c->kind], first = 0, count = c->count;
    if (c->kind == REDUCE_SCATTER) {
        int each = count / 2 / size, most = count - (size - 1) * each;
        first = rank * each + (rank > c->root ? most - each : 0), count = rank == c->root ? most : each;
    }
    CONTEXT("call %d, kind %d, count %d", c->number, c->kind, c->count);
    for (int i = 0; i < count && terms > 0; i++) {
        unsigned wanted = value(c, 0, first + i);
        for (int from = 1; from < terms; from++)
            wanted = c->is_users ? compose(wanted, value(c, from, first + i)) : wanted + value(c, from, first + i);
        EQUAL(c->in[c->stride * i], wanted);
    }
}

int main(void) {
    static struct call calls[AT_ONCE];
    MPI_Request requests[AT_ONCE];
    start();
    CHECK(size <= 64);
    types[PREDEFINED] = MPI_UNSIGNED;
    MPI_Type_contiguous(1, MPI_UNSIGNED, &types[DENSE]), MPI_Type_commit(&types[DENSE]);
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 8, &types[SPACED]), MPI_Type_commit(&types[SPACED]);
    MPI_Op_create(compose_all, 0, &composition);
    uint64_t shared = 1, own = rank + 2;
    for (int round = 0, number = 0; round < REPEATS(3000); round++) {
        int how_many = draw_from(&shared, 5) ? 1 : AT_ONCE;
        for (int i = 0; i < how_many; i++) {
            struct call *c = &calls[i];
            c->number = number++, c->kind = draw_from(&shared, KINDS), c->root = draw_from(&shared, size);
            c->count = draw_from(&shared, 1 << draw_from(&shared, BITS + 1));
            c->is_in_place = draw_from(&shared, 3) == 0, c->is_users = draw_from(&shared, 3) == 0;
            if (draw_from(&own, 200) == 0) usleep(200);
            requests[i] = MPI_REQUEST_NULL;
            begin(c, draw_from(&own, TYPES), draw_from(&shared, 2) ? &requests[i] : NULL);
        }
        MPI_Waitall(how_many, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < how_many; i++) check(&calls[i]);
    }
    MPI_Op_free(&composition);
    MPI_Type_free(&types[DENSE]), MPI_Type_free(&types[SPACED]);
    return finish();
}
