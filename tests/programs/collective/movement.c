/* The collectives that move data. */
#include "forms.h"

/* A block for each peer. The v forms get unequal blocks, in reverse order and with gaps. */
struct layout {
    count_t counts[MAX_RANKS];
    disp_t places[MAX_RANKS];
};

static int length_for(const struct trial *t, int varied, int key) { return t->count + (varied ? key % 3 : 0); }

static struct layout lay_out(const struct trial *t, int varied, int shift) {
    struct layout layout = {0};
    for (int peer = 0; peer < t->peers; peer++) {
        layout.counts[peer] = length_for(t, varied, peer + shift);
        layout.places[peer] = varied ? (t->peers - 1 - peer) * (t->count + 3) + 1 : peer * t->count;
    }
    return layout;
}

static void broadcast(const struct trial *t) {
    if (t->is_root) write_block(t->in, t->count, t->side, t->me, 0);
    COLLECTIVE(Bcast, bcast, t->in, t->count, MPI_INT, t->root, t->comm);
    if (t->is_root || t->is_leaf) take_block(t->in, t->count, t->is_root ? t->side : t->other_side, t->root_rank, 0);
}

static void gather_to(const struct trial *t, int varied, int all) {
    struct layout l = lay_out(t, varied, 0);
    int n = length_for(t, varied, t->me), gets = all || t->is_root, in_place = t->in_place && gets;
    write_block(in_place ? t->in + l.places[t->me] : t->out, n, t->side, t->me, 0);
    const void *out = in_place ? MPI_IN_PLACE : t->out;
    /* Arguments that count only at the root are invalid elsewhere. */
    int *in = gets ? t->in : NULL;
    MPI_Datatype type = gets ? MPI_INT : MPI_DATATYPE_NULL;
    if (all && varied) COLLECTIVE(Allgatherv, allgatherv, out, n, MPI_INT, in, l.counts, l.places, type, t->comm);
    if (all && !varied) COLLECTIVE(Allgather, allgather, out, n, MPI_INT, in, n, type, t->comm);
    if (!all && varied) COLLECTIVE(Gatherv, gatherv, out, n, MPI_INT, in, l.counts, l.places, type, t->root, t->comm);
    if (!all && !varied) COLLECTIVE(Gather, gather, out, n, MPI_INT, in, n, type, t->root, t->comm);
    for (int p = 0; gets && p < t->peers; p++) take_block(t->in + l.places[p], l.counts[p], t->other_side, p, 0);
}

static void gathers(const struct trial *t) {
    for (int way = 0; way < 4; way++) gather_to(t, way % 2, way / 2);
}

static void scatters(const struct trial *t) {
    for (int varied = 0; varied < 2; varied++) {
        struct layout l = lay_out(t, varied, 0);
        int n = length_for(t, varied, t->me), in_place = t->in_place && t->is_root;
        for (int p = 0; p < t->peers; p++) write_block(t->out + l.places[p], l.counts[p], t->side, t->me, p);
        void *in = in_place ? MPI_IN_PLACE : t->in, *out = t->is_root ? t->out : NULL;
        if (varied) COLLECTIVE(Scatterv, scatterv, out, l.counts, l.places, MPI_INT, in, n, MPI_INT, t->root, t->comm);
        if (!varied) COLLECTIVE(Scatter, scatter, out, n, MPI_INT, in, n, MPI_INT, t->root, t->comm);
        if (t->is_leaf && !in_place) take_block(t->in, n, t->other_side, t->root_rank, t->me);
    }
}

static void all_to_alls(const struct trial *t) {
    for (int way = 0; way < 3; way++) {
        struct layout l = lay_out(t, way > 0, t->me);
        MPI_Datatype types[MAX_RANKS] = {0};
        disp_t bytes[MAX_RANKS] = {0};
        for (int p = 0; p < t->peers; p++) {
            write_block((t->in_place ? t->in : t->out) + l.places[p], l.counts[p], t->side, t->me, p);
            types[p] = (p + t->me) % 2 ? MPI_INT : MPI_UNSIGNED;
            bytes[p] = l.places[p] * sizeof(int);
        }
        const void *out = t->in_place ? MPI_IN_PLACE : t->out;
        if (way == 0) COLLECTIVE(Alltoall, alltoall, out, t->count, MPI_INT, t->in, t->count, MPI_INT, t->comm);
        if (way == 1)
            COLLECTIVE(Alltoallv, alltoallv, out, l.counts, l.places, MPI_INT, t->in, l.counts, l.places, MPI_INT,
                       t->comm);
        if (way == 2)
            COLLECTIVE(Alltoallw, alltoallw, out, l.counts, bytes, types, t->in, l.counts, bytes, types, t->comm);
        for (int p = 0; p < t->peers; p++) take_block(t->in + l.places[p], l.counts[p], t->other_side, p, t->me);
    }
}

int main(void) {
    check_function *const checks[] = {broadcast, gathers, scatters, all_to_alls};
    start();
    try_everywhere(checks, LENGTH(checks), size <= 3 ? 140001 : 16385);
    return finish();
}
