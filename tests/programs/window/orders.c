/* A target carries out short blocks as they come, and leaves long or scattered ones to a task. The accumulates of one
 * origin keep their order either way, and each result reaches its own buffer. */
#include "flavor.h"

enum { PART = 3000, IN_A_ROW = 20 };
enum { ADD, ADD_AND_FETCH, REPLACE_AND_FETCH, READ, SWAP, KINDS };

struct access {
    int count, fetches;
    long operands[PART], got[PART], wanted[PART];
};
static struct access accesses[IN_A_ROW];
/* What this rank's part of the next rank's memory holds. */
static long model[PART];
static MPI_Datatype spaced;

static void issue(struct access *a, uint64_t *state, MPI_Win win) {
    int kind = draw_from(state, KINDS), stride = kind != SWAP && draw_from(state, 6) == 0 ? 2 : 1;
    int count = kind == SWAP ? 1 : 1 + draw_from(state, draw_from(state, 5) ? 4 : PART / 2);
    int first = draw_from(state, 4);
    MPI_Aint at = starts[next] + first * sizeof(long);
    MPI_Datatype type = stride == 2 ? spaced : MPI_LONG;
    static long compared[IN_A_ROW];
    long *compare = &compared[a - accesses];
    *compare = model[first] + draw_from(state, 2);
    a->count = count = count < (PART - first) / stride ? count : (PART - first) / stride, a->fetches = kind != ADD;
    for (int i = 0; i < count; i++) {
        long *value = &model[first + stride * i];
        a->operands[i] = draw_from(state, 1000), a->wanted[i] = *value, a->got[i] = -1;
        if (kind == ADD || kind == ADD_AND_FETCH) *value += a->operands[i];
        if (kind == REPLACE_AND_FETCH || (kind == SWAP && *value == *compare)) *value = a->operands[i];
    }
    MPI_Op op = kind == READ ? MPI_NO_OP : kind == REPLACE_AND_FETCH ? MPI_REPLACE : MPI_SUM;
    if (kind == ADD)
        MPI_Accumulate(a->operands, count, MPI_LONG, next, at, count, type, op, win);
    else if (kind == SWAP)
        MPI_Compare_and_swap(a->operands, compare, a->got, MPI_LONG, next, at, win);
    else
        MPI_Get_accumulate(a->operands, count, MPI_LONG, a->got, count, MPI_LONG, next, at, count, type, op, win);
}

static void epoch(uint64_t *state, int is_fenced, MPI_Win win) {
    int how_many = 1 + draw_from(state, IN_A_ROW);
    for (int i = 0; i < how_many; i++) issue(&accesses[i], state, win);
    EQUAL(is_fenced ? MPI_Win_fence(0, win) : MPI_Win_flush(next, win), MPI_SUCCESS);
    for (struct access *a = accesses; a < accesses + how_many; a++)
        for (int i = 0; i < a->count && a->fetches; i++) EQUAL(a->got[i], a->wanted[i]);
}

int main(void) {
    static long copy[PART];
    long *memory;
    MPI_Win win;
    start();
    uint64_t state = rank + 1;
    MPI_Type_create_resized(MPI_LONG, 0, 2 * sizeof(long), &spaced), MPI_Type_commit(&spaced);
    make_window(sizeof model, 1, &memory, &win);
    memset(memory, 0, sizeof model);
    MPI_Win_fence(0, win);
    for (int round = 0; round < REPEATS(300); round++) epoch(&state, 1, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < REPEATS(300); round++) epoch(&state, 0, win);
    MPI_Get(copy, PART, MPI_LONG, next, starts[next], PART, MPI_LONG, win);
    MPI_Win_unlock_all(win);
    for (int i = 0; i < PART; i++) EQUAL(copy[i], model[i]);
    MPI_Win_free(&win);
    MPI_Type_free(&spaced);
    return finish();
}
