/* A program of several cases, of which its first argument names one. */
#include "check.h"
#include <pthread.h>

struct named_case {
    const char *name;
    void (*run)(void);
    int level;
};
#define CASE(name)                                                                                                     \
    { #name, name, MPI_THREAD_SINGLE }
#define THREADED(name, level)                                                                                          \
    { #name, name, MPI_THREAD_##level }

static int value;

static inline void receive(int source, int tag) { MPI_Recv(&value, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE); }
static inline void send_to(int dest, int tag) { MPI_Send(&rank, 1, MPI_INT, dest, tag, WORLD); }

static inline pthread_t in_thread(void *(*work)(void *)) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, work, NULL), 0);
    return thread;
}

static inline MPI_Win small_window(void) {
    MPI_Win win;
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &(void *){NULL}, &win);
    return win;
}

static inline int run_case(const struct named_case *cases, const char *name) {
    while (strcmp(cases->name, name)) cases++;
    start_at(cases->level);
    cases->run();
    return finish();
}
