/* Runs a function in several threads. */
#ifndef THREADS_H
#define THREADS_H

#include "check.h"
#include <pthread.h>

enum { THREADS = 4 };

/* Each thread gets its number as its argument. */
static inline void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) EQUAL(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

#endif
