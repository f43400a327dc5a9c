/* Events reach their callbacks, with their data, or are counted as dropped. */
#include "check.h"
#include <stddef.h>

#define OK(call) EQUAL(call, MPI_SUCCESS)

enum { TAG = 4321, FLOOD = 6000 };

struct elements {
    int source, tag;
    unsigned long long bytes;
};

struct tally {
    int seen, dropped, freed, quits;
    struct elements last;
    MPI_Count time;
};

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data) {
    (void)registration, (void)safety;
    ((struct tally *)data)->freed++;
}

static void on_event(MPI_T_event_instance event, MPI_T_event_registration own, MPI_T_cb_safety safety, void *data) {
    struct tally *tally = data;
    MPI_Count before = tally->time;
    int tag = -1;
    (void)safety;
    OK(MPI_T_event_read(event, 1, &tag));
    if (tag != TAG) return;
    OK(MPI_T_event_copy(event, &tally->last));
    OK(MPI_T_event_get_timestamp(event, &tally->time));
    CHECK(tally->time >= before && ASK(MPI_T_event_get_source, event) == 0);
    tally->seen++;
    if (tally->quits) OK(MPI_T_event_handle_free(own, data, on_free));
    EQUAL(tally->freed, 0);
}

static void on_drop(MPI_Count count, MPI_T_event_registration own, int source, MPI_T_cb_safety safety, void *data) {
    (void)own, (void)source, (void)safety;
    ((struct tally *)data)->dropped += count;
}

static MPI_T_event_registration listen_to(const char *name, struct tally *tally) {
    MPI_T_event_registration registration;
    OK(MPI_T_event_handle_alloc(ASK(MPI_T_event_get_index, name), NULL, MPI_INFO_NULL, &registration));
    OK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, tally, on_event));
    OK(MPI_T_event_set_dropped_handler(registration, on_drop));
    return registration;
}

static void description(void) {
    MPI_Datatype types[4];
    MPI_Aint places[4];
    MPI_T_enum names;
    MPI_T_source_order order;
    MPI_Count rate, now;
    char name[20];
    int count = LENGTH(types), len = sizeof name, value;
    OK(MPI_T_event_get_info(0, NULL, NULL, NULL, types, places, &count, &names, NULL, NULL, NULL, NULL));
    CHECK(count == 3 && types[2] == MPI_UNSIGNED_LONG_LONG && places[2] == offsetof(struct elements, bytes));
    OK(MPI_T_enum_get_item(names, 1, &value, name, &len));
    CHECK(value == 1 && !strcmp(name, "tag"));
    EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_source_get_info(0, NULL, NULL, NULL, NULL, &order, &rate, NULL, NULL));
    OK(MPI_T_source_get_timestamp(0, &now));
    CHECK(order == MPI_T_SOURCE_ORDERED && now / rate <= MPI_Wtime() && now > 0);
}

/* Most of these find their receive waiting, and take no general path. */
static void short_synchronous_sends(void) {
    enum { TRIPS = 100 };
    struct tally begun = {0};
    MPI_T_event_registration transfers = listen_to("transfer_begun", &begun);
    MPI_Request request;
    for (int i = 0; i < TRIPS; i++) {
        if (rank > 0) MPI_Recv(&(int){0}, 1, MPI_INT, previous, TAG, WORLD, MPI_STATUS_IGNORE);
        if (i % 2 && size > 1)
            MPI_Ssend(&i, 1, MPI_INT, next, TAG, WORLD), request = MPI_REQUEST_NULL;
        else
            MPI_Issend(&i, 1, MPI_INT, next, TAG, WORLD, &request);
        if (rank == 0) MPI_Recv(&(int){0}, 1, MPI_INT, previous, TAG, WORLD, MPI_STATUS_IGNORE);
        wait_for(&request);
    }
    OK(MPI_T_event_handle_free(transfers, NULL, NULL));
    CHECK(begun.seen == TRIPS && begun.last.bytes == sizeof(int));
}

int main(void) {
    struct tally early = {0}, once = {.quits = 1}, ended = {0};
    char *out = zeroed(MIB, 1), *in = zeroed(MIB, 1);
    MPI_Request request;
    ASK(MPI_T_init_thread, MPI_THREAD_SINGLE);
    MPI_T_event_registration unexpected = listen_to("message_unexpected", &early);
    MPI_T_event_registration transfers = listen_to("transfer_ended", &ended);
    listen_to("message_unexpected", &once);
    start();
    description();

    MPI_Isend(out, MIB, MPI_BYTE, next, TAG, WORLD, &request);
    MPI_Probe(previous, TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, MIB, MPI_BYTE, previous, TAG, WORLD, MPI_STATUS_IGNORE);
    wait_for(&request);
    OK(MPI_T_event_handle_free(transfers, &ended, on_free));
    CHECK(early.seen == 1 && early.last.source == previous && early.last.bytes == MIB);
    CHECK(ended.seen == 1 && ended.freed == 1 && ended.last.bytes == MIB && ended.time >= early.time);

    /* Waits that end at once deliver events too. */
    for (int i = 0; i < FLOOD; i++) {
        MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &request);
        MPI_Send(NULL, 0, MPI_INT, rank, TAG, WORLD);
        MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
        wait_for(&request);
        MPI_Recv(NULL, 0, MPI_INT, rank, TAG, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK(early.seen >= FLOOD && early.dropped == 0);
    early.seen -= FLOOD;

    for (int i = 0; i < FLOOD; i++) MPI_Send(NULL, 0, MPI_INT, 0, TAG, MPI_COMM_SELF);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 0, NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    OK(MPI_T_event_handle_free(unexpected, NULL, NULL));
    CHECK(early.seen <= FLOOD + 1 && early.seen + early.dropped >= FLOOD + 1);
    CHECK(once.seen == 1 && once.freed == 1);
    EQUAL(MPI_T_event_handle_free(unexpected, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
    for (int i = 0; i < FLOOD; i++) MPI_Recv(NULL, 0, MPI_INT, 0, TAG, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    short_synchronous_sends();
    OK(MPI_T_finalize());
    free(out), free(in);
    return finish();
}
