/* Allocated windows keep to mpi_minimum_memory_alignment, below the size of a page and above it. */
#include "check.h"

enum { ALLOCATED, SPACED, CONTIGUOUS, KINDS };

static void try(MPI_Comm comm, int kind, long alignment) {
    int own = ASK(MPI_Comm_rank, comm), ranks = ASK(MPI_Comm_size, comm), unit, len = 24;
    /* The first of several ranks has no memory. */
    int first = ranks > 1, bytes = own < first ? 0 : 100 + own, target = own + 1 < ranks ? own + 1 : first;
    char text[24], *base = NULL, *shared, last = -1;
    MPI_Info info;
    MPI_Win win = MPI_WIN_NULL;
    MPI_Aint ignored;
    CONTEXT("Kind %d, alignment %ld.", kind, alignment);
    sprintf(text, "%ld", alignment);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", text);
    MPI_Info_set(info, "alloc_shared_noncontig", kind == CONTIGUOUS ? "false" : "true");
    (kind == ALLOCATED ? MPI_Win_allocate : MPI_Win_allocate_shared)(bytes, 1, info, comm, &base, &win);
    MPI_Info_free(&info);
    if (kind == CONTIGUOUS ? own == first : bytes > 0) EQUAL((uintptr_t)base % alignment, 0);
    if (kind == CONTIGUOUS && own > first) {
        MPI_Win_shared_query(win, own - 1, &ignored, &unit, &shared);
        CHECK(shared + bytes - 1 == base);
    }
    MPI_Win_get_info(win, &info);
    CHECK(ASK(MPI_Info_get_string, info, "mpi_minimum_memory_alignment", &len, text) && atol(text) == alignment);
    MPI_Info_free(&info);

    memset(base, own, bytes);
    MPI_Win_fence(0, win);
    MPI_Get(&last, 1, MPI_CHAR, target, 99 + target, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    EQUAL(last, target);
    MPI_Win_free(&win);
}

int main(void) {
    MPI_Comm host;
    start();
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    for (long alignment = 8; alignment <= 2 * MIB; alignment *= 8)
        for (int kind = 0; kind < KINDS; kind++) try(kind == ALLOCATED ? WORLD : host, kind, alignment);
    MPI_Comm_free(&host);
    return finish();
}
