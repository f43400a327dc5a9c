/* However many accesses an epoch has, and however many blocks they name, neither side holds memory in proportion.
 * The argument multiplies the work, and has the growth printed. */
#include "resident.h"
#include <malloc.h>
#include <sys/resource.h>

/* Unexpected messages alone may take 32 MiB. */
enum { ALLOWED_GROWTH = 56 * MIB, LONGS = MIB / sizeof(long) };
static MPI_Win win;
static long before;
static int prints;

static long peak(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * KIB;
}

static void end_epoch(const char *name) {
    MPI_Win_fence(0, win);
    CONTEXT("%s: rank %d has grown by %ld MiB.", name, rank, (peak() - before) / MIB);
    if (prints) puts(context);
    CHECK(peak() - before < ALLOWED_GROWTH);
}

int main(int argc, char **argv) {
    int scale = argc > 1 ? atoi(argv[1]) : 1, times = scale * (20 + REPEATS(100));
    int blocks = scale * (20000 + REPEATS(300000)), room = 3 * blocks + LONGS, *places = zeroed(blocks, sizeof(int));
    long *memory = zeroed(room, sizeof(long)), *ones = zeroed(room, sizeof(long)), *old = zeroed(room, sizeof(long));
    MPI_Datatype scattered;
    start();
    prints = argc > 1;
    for (int i = 0; i < blocks; i++) places[i] = LONGS + 3 * i + pattern(i, 0) % 2;
    MPI_Type_create_indexed_block(blocks, 1, places, MPI_LONG, &scattered);
    MPI_Type_commit(&scattered);
    for (int i = 0; i < room; i++) memory[i] = ones[i] = old[i] = 1;
    MPI_Win_create(memory, room * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    /* Building the datatype has raised the peak. Memory that is in use fills the gap, so that all growth shows. */
    malloc_trim(0);
    long gap = peak() - resident_bytes();
    void *ballast = zeroed(gap > 0 ? gap : 0, 1);
    for (long i = 0; i < gap; i += KIB) ((volatile char *)ballast)[i] = 1;
    before = peak();

    if (rank == 0) usleep(100000);
    for (int i = 0; rank == 1 && i < times; i++)
        MPI_Accumulate(ones, LONGS, MPI_LONG, 0, 0, LONGS, MPI_LONG, MPI_SUM, win);
    end_epoch("Long accumulates");
    if (rank == 0) usleep(100000);
    for (int i = 0; rank == 1 && i < 64 * times; i++)
        MPI_Accumulate(ones, LONGS / 64, MPI_LONG, 0, i % 64 * (LONGS / 64), LONGS / 64, MPI_LONG, MPI_SUM, win);
    end_epoch("Short accumulates");
    /* All give the same values, so they can share a buffer. */
    for (int i = 0; rank == 1 && i < times; i++)
        MPI_Get_accumulate(NULL, 0, MPI_LONG, old, LONGS, MPI_LONG, 0, 0, LONGS, MPI_LONG, MPI_NO_OP, win);
    if (rank == 1) usleep(100000);
    end_epoch("Fetches");
    for (int i = 0; rank == 1 && i < LONGS; i++) EQUAL(old[i], 1 + 2 * times);

    for (int i = 0; i < blocks; i++) old[i] = i;
    if (rank == 1) MPI_Put(old, blocks, MPI_LONG, 0, 0, 1, scattered, win);
    end_epoch("A scattered put");
    if (rank == 1) MPI_Accumulate(ones, blocks, MPI_LONG, 0, 0, 1, scattered, MPI_SUM, win);
    end_epoch("A scattered accumulate");
    if (rank == 1) MPI_Get(old, blocks, MPI_LONG, 0, 0, 1, scattered, win), usleep(100000);
    end_epoch("A scattered get");
    for (int i = 0; rank < 2 && i < blocks; i++) EQUAL(rank ? old[i] : memory[places[i]], i + 1);

    MPI_Win_free(&win);
    MPI_Type_free(&scattered);
    free(places), free(memory), free(ones), free(old), free(ballast);
    return finish();
}
