/* A program of cases, each a function that its argument names. */
#include "check.h"

#define IGNORE MPI_STATUS_IGNORE
#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) {                                     \
        if (argc > 1 && (!strcmp(argv[1], #name) || !strcmp(argv[1], "all"))) chosen[chosen_count++] = name;           \
    }                                                                                                                  \
    static void name(void)

static void (*chosen[64])(void);
static int chosen_count, out[256], in[256], cells[256];
static MPI_Request request;
static MPI_Win win;

static inline void open_window(void) { MPI_Win_create(cells, sizeof cells, sizeof(int), MPI_INFO_NULL, WORLD, &win); }

/* The group of the ranks from the first to the last. */
static inline MPI_Group ranks(int first, int last) {
    MPI_Group all, some;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_range_incl(all, 1, (int[][3]){{first, last, 1}}, &some);
    MPI_Group_free(&all);
    return some;
}

/* Between rank 0 and all others. */
static inline MPI_Comm intercommunicator(void) {
    MPI_Comm side, both;
    MPI_Comm_split(WORLD, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, WORLD, rank == 0, 9, &both);
    MPI_Comm_free(&side);
    return both;
}

/* So many ints, and then a double. */
static inline MPI_Datatype record(int ints) {
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){ints, 1}, (MPI_Aint[]){0, 32}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type);
    return committed(type);
}

int main(void) {
    start();
    CHECK(chosen_count > 0);
    for (int i = 0; i < chosen_count; i++) {
        chosen[i]();
        if (chosen_count > 1) MPI_Barrier(WORLD);
    }
    (void)out, (void)in, (void)request;
    return finish();
}
