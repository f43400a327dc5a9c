/* Long messages and reductions out of MPI_Alloc_mem's shared memory, and out of scattered memory. */
#include "check.h"

enum { COUNT = 300001, BYTES = COUNT * sizeof(int) };

static int *numbers(MPI_Aint bytes, int seed) {
    int *memory;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "keel_shared_memory", "true");
    EQUAL(MPI_Alloc_mem(bytes, hints, &memory), MPI_SUCCESS);
    MPI_Info_free(&hints);
    for (int i = 0; i < COUNT; i++) memory[i] = seed + rank + i;
    return memory;
}

/* Passes on every `step`-th number into every `gap`-th place, of which there are `lacking` too few. */
static void pass(const int *from, int seed, int step, int gap, int lacking) {
    int count = (COUNT - 1) / step, room = count - lacking, *in = zeroed(count, gap * sizeof(int));
    MPI_Datatype sent, wanted;
    CONTEXT("step %d, gap %d, lacking %d", step, gap, lacking);
    MPI_Type_vector(count, 1, step, MPI_INT, &sent);
    MPI_Type_vector(room, 1, gap, MPI_INT, &wanted);
    FAILS(MPI_Sendrecv(from + 1, 1, committed(sent), next, 0, in, 1, committed(wanted), previous, 0, WORLD,
                       MPI_STATUS_IGNORE),
          lacking ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    for (int i = 0; i < count * gap; i++)
        EQUAL(in[i], i % gap || i / gap >= room ? 0 : seed + previous + 1 + i / gap * step);
    MPI_Type_free(&sent);
    MPI_Type_free(&wanted);
    free(in);
}

int main(void) {
    start();
    return_errors();
    int *kept = numbers(BYTES, 7), *sums = zeroed(COUNT, sizeof(int));
    /* The second gives its pages back when it is freed, and the third does not fit where the others lie. */
    const MPI_Aint sizes[] = {BYTES, 100 * MIB, 1025 * MIB, BYTES};
    for (int seed = 0; seed < LENGTH(sizes); seed++) {
        int *memory = numbers(sizes[seed], seed);
        pass(memory, seed, 1, 1 + seed % 2, seed / 2 * 1001);
        pass(memory, seed, 3, 1 + seed % 2, seed / 2 * 1001);
        FAILS(MPI_Free_mem(memory + 1), MPI_ERR_BASE);
        EQUAL(MPI_Free_mem(memory), MPI_SUCCESS);
        FAILS(MPI_Free_mem(memory), MPI_ERR_BASE);
    }
    FAILS(MPI_Exscan(kept, kept, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    EQUAL(MPI_Allreduce(kept, sums, COUNT, MPI_INT, MPI_SUM, WORLD), MPI_SUCCESS);
    for (int i = 0; i < COUNT; i++) EQUAL(sums[i], size * (7 + i) + size * (size - 1) / 2);
    MPI_Free_mem(kept);
    free(sums);
    return finish();
}
