/* Control and performance variables, and their categories. */
#include "check.h"

#define OK(call) EQUAL(call, MPI_SUCCESS)

static MPI_T_pvar_session session;

static MPI_T_cvar_handle control(const char *name) {
    MPI_T_cvar_handle handle;
    CHECK(ASK(MPI_T_cvar_handle_alloc, ASK(MPI_T_cvar_get_index, name), NULL, &handle) <= KIB);
    return handle;
}

static int holds(MPI_T_cvar_handle handle, const char *wanted) {
    char value[KIB];
    OK(MPI_T_cvar_read(handle, value));
    return !strcmp(value, wanted);
}

static MPI_T_pvar_handle probe(const char *name, int var_class) {
    MPI_T_pvar_handle handle;
    EQUAL(ASK(MPI_T_pvar_handle_alloc, session, ASK(MPI_T_pvar_get_index, name, var_class), NULL, &handle), 1);
    return handle;
}

static unsigned long long value(MPI_T_pvar_handle handle) {
    unsigned long long read = -1;
    OK(MPI_T_pvar_read(session, handle, &read));
    return read;
}

static void descriptions(void) {
    char name[8];
    int len = sizeof name, controls = 0, variables = 0, index = ASK(MPI_T_cvar_get_index, "KEEL_TRANSPORT");
    OK(MPI_T_cvar_get_info(index, name, &len, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    CHECK(len == sizeof name && !strcmp(name, "KEEL_TR"));
    OK(MPI_T_cvar_get_info(index, NULL, &len, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    EQUAL(len, sizeof "KEEL_TRANSPORT");
    EQUAL(MPI_T_cvar_get_info(-1, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    EQUAL(MPI_T_pvar_get_index("posted_receives", MPI_T_PVAR_CLASS_TIMER, &index), MPI_T_ERR_INVALID_NAME);
    EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
    // Each variable is in one category.
    for (int category = 0, own[2]; !MPI_T_category_get_info(category, 0, 0, 0, 0, own, own + 1, 0); category++)
        controls += own[0], variables += own[1];
    CHECK(!MPI_T_cvar_get_num(&len) && len == controls && !MPI_T_pvar_get_num(&len) && len == variables);
    OK(MPI_T_category_get_categories(ASK(MPI_T_category_get_index, "transports"), 1, &index));
    EQUAL(index, ASK(MPI_T_category_get_index, "shm"));
}

static void queues(void) {
    MPI_T_pvar_handle posted = probe("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle unexpected = probe("unexpected_messages", MPI_T_PVAR_CLASS_LEVEL);
    MPI_Request request;
    int in;
    EQUAL(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    EQUAL(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
    MPI_Irecv(&in, 1, MPI_INT, 0, 9, MPI_COMM_SELF, &request);
    EQUAL(value(posted), 1);
    for (int tag = 7; tag <= 9; tag++) MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF);
    wait_for(&request);
    // Another rank may be ahead.
    CHECK(value(posted) == 0 && value(unexpected) >= 2 && value(unexpected) < 2ull + size);
    for (int tag = 7; tag < 9; tag++) MPI_Recv(&in, 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK(value(unexpected) < (unsigned)size);
    MPI_T_pvar_handle stale = posted;
    OK(MPI_T_pvar_handle_free(session, &posted));
    EQUAL(MPI_T_pvar_stop(session, stale), MPI_T_ERR_INVALID_HANDLE);
}

static void traffic(void) {
    const char *ways[] = {"shm", "ofi", "portals"};
    MPI_T_pvar_handle bytes[LENGTH(ways)], messages[LENGTH(ways)];
    unsigned long long sent = 0, count = 0, old;
    for (int way = 0; way < LENGTH(ways); way++) {
        char name[40];
        snprintf(name, sizeof name, "%s_bytes_sent", ways[way]);
        bytes[way] = probe(name, MPI_T_PVAR_CLASS_AGGREGATE);
        snprintf(name, sizeof name, "%s_messages_sent", ways[way]);
        messages[way] = probe(name, MPI_T_PVAR_CLASS_COUNTER);
    }
    for (int round = 0; round < 5; round++) {
        OK((round % 2 ? MPI_T_pvar_start : MPI_T_pvar_stop)(session, MPI_T_PVAR_ALL_HANDLES));
        pass_round(1000);
    }
    for (int way = 0; way < LENGTH(ways); way++) sent += value(bytes[way]), count += value(messages[way]);
    EQUAL(sent, size > 1 ? 2000 : 0);
    EQUAL(count, size > 1 ? 2 : 0);
    OK(MPI_T_pvar_write(session, bytes[0], &(unsigned long long){77}));
    OK(MPI_T_pvar_readreset(session, bytes[0], &old));
    CHECK(old == 77 && value(bytes[0]) == 0);
}

int main(void) {
    int count;
    EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    setenv("KEEL_CC", "tcc", 1);
    // MPI would refuse to start with this.
    setenv("KEEL_NETWORK_TIMEOUT", "soon", 1);
    for (int user = 0; user < 2; user++) EQUAL(ASK(MPI_T_init_thread, MPI_THREAD_MULTIPLE), MPI_THREAD_MULTIPLE);
    MPI_T_cvar_handle timeout = control("KEEL_NETWORK_TIMEOUT"), compiler = control("KEEL_CC");
    OK(MPI_T_cvar_write(timeout, "250"));
    EQUAL(MPI_T_cvar_write(compiler, "gcc"), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_pvar_session_create(&session));
    OK(MPI_T_finalize());
    start();
    EQUAL(MPI_T_cvar_write(timeout, "1"), MPI_T_ERR_CVAR_SET_NEVER);
    CHECK(holds(timeout, "250") && holds(compiler, "tcc"));
    descriptions();
    queues();
    traffic();
    finish();

    CHECK(holds(timeout, "250"));
    OK(MPI_T_finalize());
    EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    EQUAL(MPI_T_cvar_handle_free(&timeout), MPI_T_ERR_INVALID_HANDLE);
    EQUAL(MPI_T_pvar_session_free(&session), MPI_T_ERR_INVALID_SESSION);
    return MPI_T_finalize();
}
