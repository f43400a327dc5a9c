/* Two ranks offer the short blocks of an exchange on their board, and send longer or scattered ones as messages. Each
 * rank chooses by itself, so any two ways must meet, also where the lengths differ by mistake. */
#include "check.h"

enum { MOST = 1500, RUN = 300 };
enum { ALLGATHER, ALLTOALL, ALLTOALLV, REDUCE_SCATTER, ALLREDUCE, CALLS };
static int out[4 * MOST], in[4 * MOST];
static MPI_Datatype spaced;

static int value(int from, int index, int step) { return 3 * index + 7 * step + 100000 * from; }

/* The lengths of an all-to-all-v go by the sender. A reduction has no predefined operation on spaced values. */
static void exchange(int call, const int lengths[2], int is_spaced, int step) {
    int count = lengths[0], stride = is_spaced && call < REDUCE_SCATTER ? 2 : 1, starts[2] = {0, MOST};
    int sent[2] = {lengths[rank], lengths[rank]};
    MPI_Datatype type = stride == 2 ? spaced : MPI_INT;
    for (int i = 0; i < (call == ALLTOALLV ? 2 * MOST : 2 * count); i++) out[stride * i] = value(rank, i, step);
    if (call == ALLGATHER) EQUAL(MPI_Allgather(out, count, type, in, count, MPI_INT, WORLD), 0);
    if (call == ALLTOALL) EQUAL(MPI_Alltoall(out, count, type, in, count, MPI_INT, WORLD), 0);
    if (call == ALLTOALLV) EQUAL(MPI_Alltoallv(out, sent, starts, type, in, lengths, starts, MPI_INT, WORLD), 0);
    if (call == REDUCE_SCATTER) EQUAL(MPI_Reduce_scatter_block(out, in, count, MPI_INT, MPI_SUM, WORLD), 0);
    if (call == ALLREDUCE) EQUAL(MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, WORLD), 0);
    int first = call == ALLTOALLV ? starts[rank] : call == ALLGATHER || call == ALLREDUCE ? 0 : rank * count;
    for (int from = 0; from < 2; from++) {
        for (int i = 0; i < (call == ALLTOALLV ? lengths[from] : count); i++) {
            if (call >= REDUCE_SCATTER) EQUAL(in[i], value(0, first + i, step) + value(1, first + i, step));
            if (call < REDUCE_SCATTER)
                EQUAL(in[(call == ALLTOALLV ? starts[from] : from * count) + i], value(from, first + i, step));
        }
    }
}

/* A duplication that the other rank has yet to begin is a task, which may keep this one off its fast paths. */
static void run(uint64_t *state, int who_differs, int has_task) {
    MPI_Request copying = MPI_REQUEST_NULL;
    MPI_Comm copy = MPI_COMM_NULL;
    if (has_task && rank == who_differs) MPI_Comm_idup(WORLD, &copy, &copying);
    for (int step = 0; step < RUN; step++) {
        int call = draw_from(state, CALLS), lengths[2], may_differ = draw_from(state, 100) == 0;
        for (int i = 0; i < 2; i++) lengths[i] = draw_from(state, draw_from(state, 4) ? 40 : MOST);
        CONTEXT("step %d, call %d, lengths %d and %d", step, call, lengths[0], lengths[1]);
        exchange(call, lengths, may_differ && rank == who_differs, step);
        if (step % 7 == 0) MPI_Barrier(WORLD);
    }
    if (has_task && rank != who_differs) MPI_Comm_idup(WORLD, &copy, &copying);
    wait_for(&copying);
    if (has_task) MPI_Comm_free(&copy);
}

static void mismatch(uint64_t *state, int longer) {
    run(state, -1, 0);
    int count = rank == 0 ? 1 : longer;
    CONTEXT("1 value against %d", longer);
    FAILS(MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, WORLD), rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static void mismatched_sums_and_calls(uint64_t *state) {
    run(state, -1, 0);
    FAILS(MPI_Allreduce(out, in, rank == 0 ? 1 : MOST, MPI_INT, MPI_SUM, WORLD),
          rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    run(state, -1, 0);
    char text[MPI_MAX_ERROR_STRING];
    int code = rank == 0 ? MPI_Allgather(out, 1, MPI_INT, in, 1, MPI_INT, WORLD) : MPI_Barrier(WORLD);
    FAILS(code, MPI_ERR_NOT_SAME);
    ASK(MPI_Error_string, code, text);
    CHECK(strstr(text, "an all-gather") && strstr(text, "a barrier"));
}

int main(void) {
    uint64_t state = 1;
    start();
    EQUAL(size, 2);
    return_errors();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced), MPI_Type_commit(&spaced);
    for (int round = 0; round < 24; round++) run(&state, round % 3 - 1, round % 6 >= 4);
    mismatch(&state, 2), mismatch(&state, 500), mismatch(&state, MOST);
    mismatched_sums_and_calls(&state);
    run(&state, -1, 0);
    MPI_Type_free(&spaced);
    return finish();
}
