/* An operation that does not commute is applied in rank order, on a type with gaps and a negative lower bound. */
#include "forms.h"

/* The map x -> scale * x + shift. The type's origin is at `gap`. */
struct map {
    unsigned scale, gap, shift, tail;
};
enum { GAP = 0x5a5a5a5a };
static MPI_Datatype map_type;

static void *origin(struct map *maps) { return &maps->gap; }

static void compose(void *in, void *inout, count_t *count, MPI_Datatype *type) {
    const struct map *first = (void *)((unsigned *)in - 1);
    struct map *second = (void *)((unsigned *)inout - 1);
    CHECK(*type == map_type);
    EQUAL(ASK(MPI_Type_size, *type), 8);
    for (count_t i = 0; i < *count; i++) {
        second[i].shift += second[i].scale * first[i].shift;
        second[i].scale *= first[i].scale;
    }
}

static struct map map_of(int who, int index) { return (struct map){3 + 2 * who, GAP, who + index + 1, GAP}; }

static void check(const struct map *maps, int ranks, int first, int count) {
    for (int i = 0; i < count; i++) {
        unsigned x = 1;
        for (int who = 0; who < ranks; who++) x = map_of(who, first + i).scale * x + map_of(who, first + i).shift;
        EQUAL(maps[i].scale + maps[i].shift, x);
        CHECK(maps[i].gap == GAP && maps[i].tail == GAP);
    }
}

static void reduce_by(int way, int in_place, int each, MPI_Op op) {
    int n = each * size, root = size / 2;
    struct map *mine = zeroed(n, sizeof *mine), *got = zeroed(n, sizeof *got);
    for (int i = 0; i < n; i++) mine[i] = map_of(rank, i), got[i] = map_of(in_place ? rank : 99, i);
    void *out = in_place && (way || rank == root) ? MPI_IN_PLACE : origin(mine), *in = origin(got);
    CONTEXT("Way %d, form %d, in place %d, %d each.", way, form, in_place, each);
    if (way == 0) COLLECTIVE(Reduce, reduce, out, in, n, map_type, op, root, WORLD);
    if (way == 1) COLLECTIVE(Allreduce, allreduce, out, in, n, map_type, op, WORLD);
    if (way == 2) COLLECTIVE(Scan, scan, out, in, n, map_type, op, WORLD);
    if (way == 3) COLLECTIVE(Exscan, exscan, out, in, n, map_type, op, WORLD);
    if (way == 4) COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, out, in, each, map_type, op, WORLD);
    int ranks = (int[]){rank == root ? size : 0, size, rank + 1, rank, size}[way];
    if (ranks) check(got, ranks, way == 4 ? rank * each : 0, way == 4 ? each : n);
    free(mine);
    free(got);
}

int main(void) {
    MPI_Datatype fields;
    MPI_Op op;
    start();
    MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){-4, 4}, MPI_UNSIGNED, &fields);
    MPI_Type_create_resized(fields, -4, sizeof(struct map), &map_type);
    MPI_Type_commit(&map_type);
    C(MPI_Op_create)(compose, 0, &op);
    CHECK(!ASK(MPI_Op_commutative, op) && ASK(MPI_Op_commutative, MPI_SUM));
    for (int each = 1; each <= 8000; each *= 20)
        for (form = 0; form < FORMS; form++)
            for (int way = 0; way < 10; way++) reduce_by(way / 2, way % 2, each, op);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
    MPI_Type_free(&fields);
    MPI_Type_free(&map_type);
    return finish();
}
