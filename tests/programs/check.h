/* What every test program uses: checks, a start and an end, and data whose every byte can be verified. */
#ifndef CHECK_H
#define CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With -DLARGE, a program calls the large-count form wherever it writes C(MPI_Name). */
#ifdef LARGE
#define C(function) function##_c
typedef MPI_Count count_t, bytes_t;
typedef MPI_Aint disp_t;
#else
#define C(function) function
typedef int count_t, disp_t;
typedef MPI_Aint bytes_t;
#endif

/* With -DBRIEF, loops that wait for a peer each time round are cut to what a software network does in a moment. */
#ifdef BRIEF
#define REPEATS(count) ((count) / 20)
#else
#define REPEATS(count) (count)
#endif

#define WORLD MPI_COMM_WORLD
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))
enum { KIB = 1 << 10, MIB = 1 << 20 };

/* This rank's place in the world, and its neighbours on a ring. */
static int rank, size, next, previous;
/* What a program that loops over cases is at, for the report of a failure. */
static __thread char context[200];
#define CONTEXT(...) snprintf(context, sizeof context, __VA_ARGS__)

static inline void check_equal(long long got, long long wanted, const char *text, const char *file, int line) {
    if (got == wanted) return;
    fprintf(stderr, "%s:%d: rank %d: %s is %lld, not %lld. %s\n", file, line, rank, text, got, wanted, context);
    _exit(99);
}

static inline int class_of(int code) {
    int error_class = -1;
    MPI_Error_class(code, &error_class);
    return error_class;
}

#define EQUAL(got, wanted) check_equal((long long)(got), (long long)(wanted), #got, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define FAILS(call, error_class) check_equal(class_of(call), error_class, "the class of " #call, __FILE__, __LINE__)

/* The int that a call gives through its last argument. */
#define ASK(function, ...)                                                                                             \
    ({                                                                                                                 \
        int answer_ = -12345;                                                                                          \
        EQUAL(function(__VA_ARGS__, &answer_), MPI_SUCCESS);                                                           \
        answer_;                                                                                                       \
    })

static inline void start_at(int level) {
    EQUAL(ASK(MPI_Init_thread, NULL, NULL, level), level);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
}

static inline void start(void) { start_at(MPI_THREAD_SINGLE); }

static inline void return_errors(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline int finish(void) {
    EQUAL(MPI_Finalize(), MPI_SUCCESS);
    if (rank == 0) puts("passed");
    return 0;
}

static inline void *zeroed(size_t count, size_t each) {
    void *memory = calloc(count + 1, each);
    if (!memory) abort();
    return memory;
}

/* No shift by a whole slot, page or ring maps this onto itself, so a misplaced piece shows. */
static inline unsigned char pattern(size_t index, int seed) { return (index + seed * 7919u) * 2654435761u >> 13; }

/* The next of some numbers below a limit, which are the same wherever the state begins the same. */
static inline int draw_from(uint64_t *state, int limit) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (int)(*state >> 33) % limit;
}

static inline void fill(void *buffer, size_t bytes, int seed) {
    for (size_t i = 0; i < bytes; i++) ((unsigned char *)buffer)[i] = pattern(i, seed);
}

static inline int is_filled(const void *buffer, size_t bytes, int seed) {
    for (size_t i = 0; i < bytes; i++)
        if (((const unsigned char *)buffer)[i] != pattern(i, seed)) return 0;
    return 1;
}

/* Valgrind holds a long double in a double, so that the bits beyond are lost. */
static inline int has_long_doubles(void) {
    volatile long double one = 1;
    return one + 0x1p-63L > one;
}

static inline void wait_for(MPI_Request *request) { EQUAL(MPI_Wait(request, MPI_STATUS_IGNORE), MPI_SUCCESS); }

/* Starts a collective, or with no request runs it to its end. */
#define RUN_OR_START(request, Name, name, ...) ((request) ? MPI_I##name(__VA_ARGS__, request) : MPI_##Name(__VA_ARGS__))

static inline MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

/* Passes a message round the ring of all ranks, and checks it. */
static inline void pass_round(int bytes) {
    void *out = zeroed(bytes, 1), *in = zeroed(bytes, 1);
    fill(out, bytes, rank);
    EQUAL(MPI_Sendrecv(out, bytes, MPI_BYTE, next, 0, in, bytes, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE), 0);
    CHECK(is_filled(in, bytes, previous));
    free(out);
    free(in);
}

#endif
