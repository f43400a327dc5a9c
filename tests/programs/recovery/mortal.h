/* For programs whose ranks die. The first argument names the case to run. */
#include "check.h"
#include <mpi-ext.h>
#include <signal.h>

#define IGNORE MPI_STATUS_IGNORE
#define WORKS(call) EQUAL(call, MPI_SUCCESS)
#define CASE(name)                                                                                                     \
    static void name(void);                                                                                            \
    __attribute__((constructor)) static void offer_##name(int argc, char **argv) {                                     \
        if (argc > 1 && !strcmp(argv[1], #name)) chosen = name;                                                        \
    }                                                                                                                  \
    static void name(void)

static void (*chosen)(void);

static inline void die(void) { raise(SIGKILL); }

static inline int size_of(MPI_Comm comm) { return ASK(MPI_Comm_size, comm); }

static inline MPI_Comm shrunk(MPI_Comm comm) {
    MPI_Comm smaller;
    WORKS(MPIX_Comm_shrink(comm, &smaller));
    return smaller;
}

/* The first survivor says that the program has passed. */
static inline int finish_survivors(void) {
    MPI_Comm survivors = shrunk(WORLD);
    rank = ASK(MPI_Comm_rank, survivors);
    WORKS(MPI_Comm_free(&survivors));
    return finish();
}
