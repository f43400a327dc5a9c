/* The collectives that combine data. */
#include "forms.h"

static const void *contribute(const struct trial *t, int in_place, int count) {
    write_block(in_place ? t->in : t->out, count, t->side, t->me, 0);
    return in_place ? MPI_IN_PLACE : t->out;
}

/* Checks for the sum over the first `ranks` peers, from element `first` on. */
static void take_sum(const struct trial *t, int ranks, int first, int count) {
    for (int i = 0; i < count; i++)
        EQUAL(t->in[i], ranks * value(t->other_side, 0, 0, first + i) + ranks * (ranks - 1));
    wipe(t->in, count);
}

static void reduce(const struct trial *t) {
    const void *out = contribute(t, t->in_place && t->is_root, t->count);
    COLLECTIVE(Reduce, reduce, out, t->is_root ? t->in : NULL, t->count, MPI_INT, MPI_SUM, t->root, t->comm);
    if (t->is_root) take_sum(t, t->peers, 0, t->count);
}

static void all_reduce(const struct trial *t) {
    const void *out = contribute(t, t->in_place, t->count);
    COLLECTIVE(Allreduce, allreduce, out, t->in, t->count, MPI_INT, MPI_SUM, t->comm);
    take_sum(t, t->peers, 0, t->count);
}

static void reduce_scatters(const struct trial *t) {
    /* Both groups of an intercommunicator must have the same total. */
    int each = t->inter ? t->count / size * t->peers : t->count, total = each * t->members;
    const void *out = contribute(t, t->in_place, total);
    COLLECTIVE(Reduce_scatter_block, reduce_scatter_block, out, t->in, each, MPI_INT, MPI_SUM, t->comm);
    take_sum(t, t->peers, t->me * each, each);
    if (t->in_place) wipe(t->in, total);

    /* The first rank gives its share to the last. */
    count_t counts[MAX_RANKS] = {0};
    for (int i = 1; i < t->members; i++) counts[i] = each;
    counts[t->members - 1] += each;
    out = contribute(t, t->in_place, total);
    COLLECTIVE(Reduce_scatter, reduce_scatter, out, t->in, counts, MPI_INT, MPI_SUM, t->comm);
    take_sum(t, t->peers, t->me ? (t->me - 1) * each : 0, counts[t->me]);
    if (t->in_place) wipe(t->in, total);
}

static void scans(const struct trial *t) {
    if (t->inter) return;
    const void *out = contribute(t, t->in_place, t->count);
    COLLECTIVE(Scan, scan, out, t->in, t->count, MPI_INT, MPI_SUM, t->comm);
    take_sum(t, t->me + 1, 0, t->count);
    out = contribute(t, t->in_place, t->count);
    COLLECTIVE(Exscan, exscan, out, t->in, t->count, MPI_INT, MPI_SUM, t->comm);
    t->me == 0 ? wipe(t->in, t->count) : take_sum(t, t->me, 0, t->count);
}

int main(void) {
    check_function *const checks[] = {reduce, all_reduce, reduce_scatters, scans};
    start();
    try_everywhere(checks, LENGTH(checks), size <= 3 ? 300001 : 40001);
    return finish();
}
