/* Accesses with many blocks or many bytes, which go in several pieces, reach each element once and in their order. */
#include "flavor.h"

enum { LONGS = 300000, BLOCKS = 3000 };
static MPI_Win win;
static void *base;

/* Blocks of one to three elements, with uneven gaps. It gives the index of each element. */
static MPI_Datatype ragged(MPI_Datatype element, int *indices, int *count) {
    static int lengths[BLOCKS], places[BLOCKS];
    MPI_Datatype type;
    *count = 0;
    for (int i = 0; i < BLOCKS; i++) {
        lengths[i] = 1 + pattern(i, 1) % 3, places[i] = 6 * (BLOCKS - 1 - i) + pattern(i, 2) % 3;
        for (int j = 0; j < lengths[i]; j++) indices[(*count)++] = places[i] + j;
    }
    MPI_Type_indexed(BLOCKS, lengths, places, element, &type);
    return committed(type);
}

/* The origin has `sent` of the target's `count` longs. */
static void longs(MPI_Datatype type, const int *indices, int count, int sent) {
    static long out[LONGS], before[LONGS], after[LONGS], wanted[LONGS];
    long *own = base;
    CONTEXT("%d of %d longs.", sent, count);
    for (int i = 0; i < LONGS; i++) out[i] = i, own[i] = wanted[i] = -1;
    for (int i = 0; i < sent; i++) wanted[indices ? indices[i] : i] = 3 * i;
    MPI_Win_fence(0, win);
    MPI_Put(out, sent, MPI_LONG, next, 0, 1, type, win);
    MPI_Win_fence(0, win);
    MPI_Accumulate(out, sent, MPI_LONG, next, 0, 1, type, MPI_SUM, win);
    MPI_Get_accumulate(out, sent, MPI_LONG, before, count, MPI_LONG, next, 0, 1, type, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Get(after, count, MPI_LONG, next, 0, 1, type, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < count; i++) CHECK(before[i] == (i < sent ? 2 * i : -1) && after[i] == (i < sent ? 3 * i : -1));
    CHECK(memcmp(own, wanted, sizeof wanted) == 0);
}

/* These have a gap, so that a piece could end within one. */
static void pairs(void) {
    static int indices[3 * BLOCKS];
    static struct {
        short value;
        int index;
    } out[3 * BLOCKS], *own;
    int count;
    MPI_Datatype type = ragged(MPI_SHORT_INT, indices, &count);
    own = base;
    for (int i = 0; i < count; i++) out[i].value = i % 3, out[i].index = i;
    for (int i = 0; i < 6 * BLOCKS; i++) own[i].value = 1, own[i].index = -1;
    MPI_Win_fence(0, win);
    MPI_Accumulate(out, count, MPI_SHORT_INT, next, 0, 1, type, MPI_MAXLOC, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < count; i++) EQUAL(own[indices[i]].index, i % 3 == 2 ? i : -1);
    MPI_Type_free(&type);
}

int main(void) {
    static int indices[3 * BLOCKS];
    int count;
    MPI_Datatype row;
    start();
    make_window(LONGS * sizeof(long), 1, &base, &win);
    MPI_Datatype scattered = ragged(MPI_LONG, indices, &count);
    MPI_Type_contiguous(LONGS, MPI_LONG, &row);
    MPI_Type_commit(&row);
    longs(scattered, indices, count, count), longs(scattered, indices, count, count / 2);
    longs(row, NULL, LONGS, LONGS), longs(row, NULL, LONGS, LONGS / 2);
    pairs();
    MPI_Type_free(&row);
    MPI_Type_free(&scattered);
    MPI_Win_free(&win);
    return finish();
}
