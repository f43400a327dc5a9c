/* Hundreds of thousands of operations are under way at once, and end in awkward orders. */
#include "check.h"

enum { MANY = REPEATS(100000) };
static MPI_Request requests[MANY];
static int values[MANY], indices[MANY];

static int receive(int source, int tag) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, source, tag, WORLD, MPI_STATUS_IGNORE);
    return value;
}

static void start_synchronous_sends(int dest, int tag) {
    for (int i = 0; i < MANY; i++) {
        values[i] = i;
        MPI_Issend(&values[i], 1, MPI_INT, dest, tag, WORLD, &requests[i]);
    }
}

/* The answers to offers meet a long queue of sends. */
static void crossing_sends(void) {
    start_synchronous_sends(next, 0);
    for (int i = 0; i < MANY; i++) EQUAL(receive(previous, 0), i);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

/* Each wildcard has to pass this rank's own messages, which came first. */
static void wildcards_behind_others(void) {
    static MPI_Request later[MANY];
    start_synchronous_sends(rank, 1);
    for (int any_tag = 0; any_tag < (size > 1 ? 2 : 1); any_tag++) {
        for (int i = 0; i < MANY; i++) MPI_Isend(&values[i], 1, MPI_INT, next, 2, WORLD, &later[i]);
        for (int i = 0; i < MANY; i++) EQUAL(any_tag ? receive(previous, MPI_ANY_TAG) : receive(MPI_ANY_SOURCE, 2), i);
        MPI_Waitall(MANY, later, MPI_STATUSES_IGNORE);
    }
    for (int i = 0; i < MANY; i++) EQUAL(receive(rank, MPI_ANY_TAG), i);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

static unsigned long long unexpected_bytes(void) {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    unsigned long long bytes = 1;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(&session);
    int index = ASK(MPI_T_pvar_get_index, "unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL);
    EQUAL(ASK(MPI_T_pvar_handle_alloc, session, index, NULL, &handle), 1);
    MPI_T_pvar_read(session, handle, &bytes);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
    return bytes;
}

/* Whichever way the receiver finds out, a cancelled send stops counting against it. */
static void cancels(void) {
    for (int probes = 0; probes < 2; probes++) {
        start_synchronous_sends(rank, 3);
        MPI_Probe(rank, 3, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < MANY; i++) MPI_Cancel(&requests[probes ? i : MANY - 1 - i]);
        if (probes) MPI_Iprobe(rank, 3, WORLD, &(int){0}, MPI_STATUS_IGNORE);
        MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
        MPI_Sendrecv(NULL, 0, MPI_INT, rank, 4, NULL, 0, MPI_INT, rank, 4, WORLD, MPI_STATUS_IGNORE);
        EQUAL(unexpected_bytes(), 0);
    }
}

/* One receive completes between two calls, from either end of the array. */
static void polling(void) {
    for (int backwards = 0; backwards < 2; backwards++) {
        for (int any = 0; any < 2; any++) {
            for (int i = 0; i < MANY; i++) MPI_Irecv(&values[i], 1, MPI_INT, rank, 10 + i, WORLD, &requests[i]);
            for (int step = 0; step < MANY; step++) {
                int i = backwards ? MANY - 1 - step : step, which = -1, done = 0;
                MPI_Send(&step, 1, MPI_INT, rank, 10 + i, WORLD);
                if (any) MPI_Waitany(MANY, requests, &which, MPI_STATUS_IGNORE);
                do MPI_Testall(any ? 0 : MANY, requests, &done, MPI_STATUSES_IGNORE);
                while (!done && step == MANY - 1);
                CHECK(any ? which == i : done == (step == MANY - 1));
            }
            for (int i = 0; i < MANY; i++) EQUAL(values[i], backwards ? MANY - 1 - i : i);
        }
    }
    start_synchronous_sends(rank, 5);
    for (int i = 0; i < MANY; i++) EQUAL(receive(rank, 5), i);
    for (int left = MANY, ended; left > 0; left -= ended)
        MPI_Testsome(MANY, requests, &ended, indices, MPI_STATUSES_IGNORE);
}

static void collectives(void) {
    for (int i = 0; i < MANY; i++) {
        values[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, WORLD, &requests[i]);
    }
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++) EQUAL(values[i], i + size - 1);
}

static int deleted;

static int note_deletion(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)state;
    EQUAL((int *)value - values, MANY - 1 - deleted++);
    return MPI_SUCCESS;
}

static void attributes(void) {
    MPI_Comm comm;
    int *value;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_deletion, &indices[i], NULL);
        MPI_Comm_set_attr(comm, indices[i], &values[i]);
    }
    for (int i = 0; i < MANY; i++) {
        CHECK(ASK(MPI_Comm_get_attr, comm, indices[i], &value) && value == &values[i]);
        MPI_Comm_free_keyval(&indices[i]);
    }
    MPI_Comm_free(&comm);
    EQUAL(deleted, MANY);
}

static void info_keys(void) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1];
    MPI_Info_create(&info);
    for (int i = 0; i < MANY; i++) {
        sprintf(key, "%d", i);
        MPI_Info_set(info, key, "value");
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Info_get_nthkey(info, 0, key);
        EQUAL(atoi(key), i);
        MPI_Info_delete(info, key);
    }
    MPI_Info_free(&info);
}

static void error_classes(void) {
    for (int i = 0; i < MANY; i++) {
        MPI_Add_error_class(&values[i]);
        MPI_Add_error_code(values[i], &indices[i]);
    }
    for (int i = 0; i < MANY; i++) {
        EQUAL(MPI_Remove_error_code(indices[i]), MPI_SUCCESS);
        EQUAL(MPI_Remove_error_class(values[i]), MPI_SUCCESS);
    }
}

/* Each receive outlives its communicator. */
static void freed_communicators(void) {
    MPI_Comm comm;
    MPI_Status status;
    for (int i = 0; i < MANY / 2; i++) {
        MPI_Comm_dup(MPI_COMM_SELF, &comm);
        MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, &requests[i]);
        MPI_Comm_free(&comm);
    }
    for (int i = 0; i < MANY / 2; i++) {
        MPI_Cancel(&requests[i]);
        MPI_Wait(&requests[i], &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
    }
}

/* Flow control keeps the later messages in the buffer, and a flush follows each. */
static void flushes(void) {
    static int data[KIB / sizeof(int)];
    MPI_Comm_attach_buffer(MPI_COMM_SELF, MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < MANY; i++) {
        data[0] = i;
        MPI_Bsend(data, LENGTH(data), MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Comm_iflush_buffer(MPI_COMM_SELF, &requests[i]);
    }
    for (int i = 0; i < MANY; i++) {
        MPI_Recv(data, LENGTH(data), MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        EQUAL(data[0], i);
        wait_for(&requests[i]);
    }
}

/* Each window has heard of a post, and has no order to serve. */
static void exposed_windows(void) {
    static MPI_Win windows[MANY / 10];
    MPI_Group own;
    MPI_Comm_group(MPI_COMM_SELF, &own);
    for (int i = 0; i < LENGTH(windows); i++) {
        MPI_Win_create(&values[i], sizeof(int), 1, MPI_INFO_NULL, WORLD, &windows[i]);
        MPI_Win_post(own, 0, windows[i]);
    }
    for (int i = 0; i < LENGTH(windows); i++) {
        MPI_Win_start(own, 0, windows[i]);
        MPI_Put(&i, 1, MPI_INT, rank, 0, 1, MPI_INT, windows[i]);
        MPI_Win_complete(windows[i]);
        MPI_Win_wait(windows[i]);
        EQUAL(values[i], i);
        MPI_Win_free(&windows[i]);
    }
    MPI_Group_free(&own);
}

int main(void) {
    start();
    /* No other rank has sent anything yet. */
    if (size == 1) cancels();
    crossing_sends();
    wildcards_behind_others();
    polling();
    collectives();
    attributes();
    if (size == 1) {
        info_keys();
        error_classes();
        freed_communicators();
        flushes();
        exposed_windows();
    }
    return finish();
}
