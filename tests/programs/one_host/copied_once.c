/* Work that a wait or a test must not cause: a long message that goes twice, a copy of one whose receive is about to be
 * posted, and fresh pages for each burst that comes before its receives. */
#include "check.h"
#include <sys/resource.h>

enum { ROUNDS = 200, LONG = 200 * KIB, MEDIUM = 48 * KIB, BURST = 16, PAGE = 4 * KIB };
enum { DATA, LAST, NEXT };
static char out[LONG], in[BURST * MEDIUM];
static MPI_T_pvar_session session;

static MPI_T_pvar_handle watch(const char *name, int class) {
    MPI_T_pvar_handle handle;
    ASK(MPI_T_pvar_handle_alloc, session, ASK(MPI_T_pvar_get_index, name, class), NULL, &handle);
    MPI_T_pvar_start(session, handle);
    return handle;
}

static long value_of(MPI_T_pvar_handle handle) {
    unsigned long long value = 0;
    EQUAL(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

static void a_wait_for_a_send_answers_in_time(void) {
    MPI_T_pvar_handle sent = watch("shm_bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        fill(out, LONG, round + rank);
        MPI_Irecv(in, LONG, MPI_BYTE, next, DATA, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Send(out, LONG, MPI_BYTE, next, DATA, WORLD);
        wait_for(&request);
        CHECK(is_filled(in, LONG, round + next));
    }
    CONTEXT("%ld bytes have been sent", value_of(sent));
    CHECK(value_of(sent) <= (long)ROUNDS * (LONG + KIB));
}

/* The nap only makes it likely that all three messages wait in one ring. */
static void a_test_stops_at_its_last_receive(void) {
    MPI_Request requests[2];
    MPI_T_pvar_handle unexpected = watch("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
    for (int i = 0; rank == 1 && i < 2; i++) MPI_Irecv(in + i, 1, MPI_BYTE, 0, DATA, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        usleep(10000);
        for (int i = 0; i < 3; i++) MPI_Send(out, 1, MPI_BYTE, 1, i < 2 ? DATA : NEXT, WORLD);
        return;
    }
    usleep(50000);
    for (int is_done = 0; !is_done;) MPI_Testall(2, requests, &is_done, MPI_STATUSES_IGNORE);
    EQUAL(value_of(unexpected), 0);
    MPI_Recv(in, 1, MPI_BYTE, 0, NEXT, WORLD, MPI_STATUS_IGNORE);
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
}

static void receive_late(int is_matched) {
    MPI_Message message;
    MPI_Recv(NULL, 0, MPI_BYTE, 0, LAST, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < BURST; i++) {
        if (is_matched) MPI_Mprobe(0, DATA, WORLD, &message, MPI_STATUS_IGNORE);
        if (is_matched) MPI_Mrecv(in + i * MEDIUM, MEDIUM, MPI_BYTE, &message, MPI_STATUS_IGNORE);
        if (!is_matched) MPI_Recv(in + i * MEDIUM, MEDIUM, MPI_BYTE, 0, DATA, WORLD, MPI_STATUS_IGNORE);
    }
}

static void late_receives_use_the_same_memory(int are_matched) {
    long before = page_faults();
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[BURST + 1];
        fill(out, MEDIUM, round);
        if (rank == 0) {
            for (int i = 0; i < BURST; i++) MPI_Isend(out, MEDIUM, MPI_BYTE, 1, DATA, WORLD, &requests[i]);
            MPI_Isend(NULL, 0, MPI_BYTE, 1, LAST, WORLD, &requests[BURST]);
            MPI_Waitall(BURST + 1, requests, MPI_STATUSES_IGNORE);
        } else {
            receive_late(are_matched);
            for (int i = 0; i < BURST; i++) CHECK(is_filled(in + i * MEDIUM, MEDIUM, round));
        }
        MPI_Barrier(WORLD);
    }
    CONTEXT("%ld page faults", page_faults() - before);
    CHECK(page_faults() - before < ROUNDS / 10 * (long)sizeof in / PAGE);
}

int main(void) {
    start();
    ASK(MPI_T_init_thread, MPI_THREAD_SINGLE);
    MPI_T_pvar_session_create(&session);
    a_wait_for_a_send_answers_in_time();
    a_test_stops_at_its_last_receive();
    late_receives_use_the_same_memory(0);
    late_receives_use_the_same_memory(1);
    MPI_T_finalize();
    return finish();
}
