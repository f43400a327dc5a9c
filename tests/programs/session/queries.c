/* Process sets, hints, error handlers and the buffer of a session. */
#include "check.h"

static int raised;
static void count_error(MPI_Session *session, int *code, ...) { raised += *session != MPI_SESSION_NULL && *code; }

static int has_value(MPI_Info info, const char *key, const char *wanted) {
    char value[100];
    int len = sizeof value, found = ASK(MPI_Info_get_string, info, key, &len, value);
    MPI_Info_free(&info);
    return found && !strcmp(value, wanted);
}

static void send_buffered(MPI_Session session) {
    MPI_Group group;
    MPI_Comm comm, copy;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_dup(comm, &copy);
    static char out[200 * KIB], in[sizeof out], buffer[sizeof out + MPI_BSEND_OVERHEAD];
    fill(out, sizeof out, rank);
    FAILS(MPI_Bsend(out, sizeof out, MPI_BYTE, next, 0, copy), MPI_ERR_BUFFER);
    EQUAL(C(MPI_Session_attach_buffer)(session, buffer, sizeof buffer), MPI_SUCCESS);
    FAILS(MPI_Bsend(out, sizeof out, MPI_BYTE, next, 0, WORLD), MPI_ERR_BUFFER);
    EQUAL(MPI_Bsend(out, sizeof out, MPI_BYTE, next, 0, copy), MPI_SUCCESS);
    MPI_Request flush;
    MPI_Session_iflush_buffer(session, &flush);
    MPI_Recv(in, sizeof in, MPI_BYTE, previous, 0, copy, MPI_STATUS_IGNORE);
    wait_for(&flush);
    CHECK(is_filled(in, sizeof in, previous));
    void *address;
    count_t bytes;
    C(MPI_Session_detach_buffer)(session, &address, &bytes);
    CHECK(address == buffer && bytes == sizeof buffer);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
}

int main(void) {
    start();
    return_errors();
    MPI_Session session;
    MPI_Errhandler handler;
    MPI_Info info;
    MPI_Group group;
    MPI_Session_create_errhandler(count_error, &handler);
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "many");
    FAILS(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    EQUAL(MPI_Session_init(info, handler, &session), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    CHECK(has_value(info, "thread_level", "MPI_THREAD_FUNNELED"));
    int level;
    MPI_Query_thread(&level);
    EQUAL(level, MPI_THREAD_SINGLE);

    int sets = ASK(MPI_Session_get_num_psets, session, MPI_INFO_NULL);
    CHECK(sets >= 2);
    for (int n = 0; n < sets; n++) {
        char name[MPI_MAX_PSET_NAME_LEN], members[20];
        int len = 0;
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &len, NULL);
        MPI_Session_get_nth_pset(session, MPI_INFO_NULL, n, &len, name);
        EQUAL(len, strlen(name) + 1);
        MPI_Group_from_session_pset(session, name, &group);
        CHECK(ASK(MPI_Group_rank, group) != MPI_UNDEFINED);
        sprintf(members, "%d", ASK(MPI_Group_size, group));
        MPI_Session_get_pset_info(session, name, &info);
        CHECK(has_value(info, "mpi_size", members));
        MPI_Group_free(&group);
    }
    FAILS(MPI_Group_from_session_pset(session, "mpi://NOBODY", &group), MPI_ERR_ARG);
    MPI_Session_call_errhandler(session, MPI_ERR_OTHER);
    EQUAL(raised, 2);

    send_buffered(session);
    MPI_Session stale = session;
    MPI_Session_finalize(&session);
    FAILS(MPI_Session_get_info(stale, &info), MPI_ERR_SESSION);
    MPI_Errhandler_free(&handler);
    return finish();
}
