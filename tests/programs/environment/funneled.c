/* Info calls are safe in any thread at any level, even while the main thread communicates. */
#include "threads.h"

static void *use_info(void *unused) {
    for (int round = 0; round < 2000; round++) {
        MPI_Info info;
        MPI_Info_create(&info);
        MPI_Info_set(info, "key", "value");
        EQUAL(ASK(MPI_Info_get_nkeys, info), 1);
        MPI_Info_free(&info);
    }
    return unused;
}

static void *others(void *unused) {
    in_threads(use_info);
    return unused;
}

int main(void) {
    pthread_t thread;
    start_at(MPI_THREAD_FUNNELED);
    pthread_create(&thread, NULL, others, NULL);
    for (int round = 0; round < 200; round++) pass_round(round);
    pthread_join(thread, NULL);
    return finish();
}
