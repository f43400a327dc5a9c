/* Data arrives in memory that was never written, and leaves with padding that never was. Under valgrind, each byte that
 * arrives must count as written, even if the kernel or another rank put it there, and the padding must pass in silence.
 */
#include "check.h"

typedef struct {
    char letter;
    double number;
} Padded;

static void *fresh(size_t bytes) {
    void *memory = malloc(bytes);
    if (!memory) abort();
    return memory;
}

static void *from_mpi(size_t bytes) {
    void *memory;
    EQUAL(MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory), MPI_SUCCESS);
    return memory;
}

static void free_to_mpi(void *memory) { EQUAL(MPI_Free_mem(memory), MPI_SUCCESS); }

/* The sender is waiting while the receiver copies, so it is free to do a share of that. */
static void messages(int bytes, void *(*allocate)(size_t), void (*release)(void *)) {
    void *data = allocate(bytes);
    if (rank == 0) fill(data, bytes, 1);
    if (rank > 0) MPI_Recv(data, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(is_filled(data, bytes, 1));
    if (next > 0) MPI_Send(data, bytes, MPI_BYTE, next, 0, WORLD);
    release(data);
}

static void padding(int bytes) {
    int count = bytes / sizeof(Padded);
    Padded *out = fresh(bytes), *in = fresh(bytes);
    for (int i = 0; i < count; i++) out[i].letter = rank, out[i].number = i;
    MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(out, bytes, MPI_BYTE, 0, WORLD);
    for (int i = 0; i < count; i++) CHECK(in[i].letter == previous && in[i].number == i && out[i].letter == 0);
    free(out);
    free(in);
}

static void collectives(int bytes) {
    char *out = fresh(bytes), *all = fresh(bytes * size), *most = fresh(bytes), *copy = fresh(bytes);
    fill(out, bytes, 2);
    MPI_Allgather(out, bytes, MPI_BYTE, all, bytes, MPI_BYTE, WORLD);
    for (int i = 0; i < size; i++) CHECK(is_filled(all + i * bytes, bytes, 2));
    MPI_Allreduce(out, most, bytes, MPI_UNSIGNED_CHAR, MPI_MAX, WORLD);
    CHECK(is_filled(most, bytes, 2));
    MPI_Bcast(rank ? copy : out, bytes, MPI_BYTE, 0, WORLD);
    CHECK(is_filled(rank ? copy : out, bytes, 2));
    free(out);
    free(all);
    free(most);
    free(copy);
}

static void one_sided(int bytes, void *(*allocate)(size_t), void (*release)(void *)) {
    void *base = allocate(bytes), *out = fresh(bytes), *in = fresh(bytes);
    MPI_Win win;
    fill(out, bytes, rank);
    MPI_Win_create(base, bytes, 1, MPI_INFO_NULL, WORLD, &win);
    MPI_Win_fence(0, win);
    MPI_Put(out, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    CHECK(is_filled(base, bytes, previous));
    MPI_Get(in, bytes, MPI_BYTE, next, 0, bytes, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    CHECK(is_filled(in, bytes, rank));
    MPI_Win_free(&win);
    release(base);
    free(out);
    free(in);
}

int main(void) {
    start();
    for (int bytes = 16; bytes <= MIB; bytes *= 16) {
        CONTEXT("%d bytes", bytes);
        messages(bytes, fresh, free);
        messages(bytes, from_mpi, free_to_mpi);
        padding(bytes);
        collectives(bytes);
        one_sided(bytes, fresh, free);
        one_sided(bytes, from_mpi, free_to_mpi);
    }
    return finish();
}
