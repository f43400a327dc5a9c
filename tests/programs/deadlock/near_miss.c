/* Jobs of two ranks in which all waits for much longer than a proof of deadlock takes, and which then go on. */
#include "case.h"
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/wait.h>

static void linger(void) { usleep(1500000); }

static void slow_rank(void) { rank ? receive(0, 0) : (linger(), send_to(1, 0)); }

static void polling_rank(void) {
    if (rank == 1) return receive(0, 0);
    for (double began = MPI_Wtime(); MPI_Wtime() < began + 1.5; usleep(1000))
        MPI_Iprobe(1, 0, WORLD, &value, MPI_STATUS_IGNORE);
    send_to(1, 0);
}

/* Rank 1 is stopped inside MPI_Recv, with its message waiting, as a debugger would stop it. */
static void stopped_rank(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, WORLD);
    if (rank == 1) return receive(0, 0), send_to(0, 0);
    usleep(400000);
    kill(pid, SIGSTOP);
    if (fork() == 0) linger(), kill(pid, SIGCONT), _exit(0);
    send_to(1, 0), receive(1, 0);
    wait(NULL);
}

static void *send_later(void *unused) { return linger(), send_to(next, 0), unused; }

static void late_thread(void) {
    pthread_t thread = in_thread(send_later);
    receive(next, 0);
    pthread_join(thread, NULL);
}

static void late_thread_unannounced(void) { late_thread(); }

static sem_t alarmed;
static void on_alarm(int number) {
    (void)number;
    sem_post(&alarmed);
}

static void *send_on_alarm(void *unused) {
    while (sem_wait(&alarmed)) continue;
    return send_to(next, 0), unused;
}

static void thread_on_alarm(void) {
    sem_init(&alarmed, 0, 0);
    signal(SIGALRM, on_alarm);
    alarm(2);
    pthread_t thread = in_thread(send_on_alarm);
    receive(next, 0);
    pthread_join(thread, NULL);
}

static MPI_Request general;
static int query(void *state, MPI_Status *status) { return MPI_Status_set_cancelled(status, state != NULL); }
static int release(void *state) { return state != NULL; }
static int cancel(void *state, int complete) { return state != NULL && complete; }
static void *complete_later(void *unused) { return linger(), MPI_Grequest_complete(general), unused; }

static void general_request(void) {
    MPI_Grequest_start(query, release, cancel, NULL, &general);
    MPI_Request copy = general;
    pthread_t thread = in_thread(complete_later);
    wait_for(&copy);
    pthread_join(thread, NULL);
}

static void complete_now(int number) {
    (void)number;
    MPI_Grequest_complete(general);
}

static void general_request_on_alarm(void) {
    MPI_Grequest_start(query, release, cancel, NULL, &general);
    MPI_Request copy = general;
    signal(SIGALRM, complete_now);
    alarm(2);
    wait_for(&copy);
}

static void held_lock(void) {
    MPI_Win win = small_window();
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Barrier(WORLD);
    rank ? (void)MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win) : linger();
    MPI_Win_unlock(0, win);
    MPI_Win_free(&win);
}

static void slow_sum(void *in, void *inout, int *len, MPI_Datatype *type) {
    linger();
    MPI_Reduce_local(in, inout, *len, *type, MPI_SUM);
}

static void slow_operation(void) {
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(slow_sum, 1, &op);
    MPI_Ireduce(&rank, &value, 1, MPI_INT, op, 0, WORLD, &request);
    wait_for(&request);
}

static char *program;

static void slow_child(void) {
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    int is_child = inter != MPI_COMM_NULL;
    if (!is_child)
        MPI_Comm_spawn(program, (char *[]){"slow_child", NULL}, 1, MPI_INFO_NULL, 0, WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    if (is_child) linger();
    MPI_Comm_disconnect(&inter);
    if (is_child) exit(MPI_Finalize());
}

static void late_caller(void) {
    char port[MPI_MAX_PORT_NAME], line[2 * MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    if (getenv("PORT")) {
        MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, WORLD, &inter);
        MPI_Comm_disconnect(&inter);
        exit(MPI_Finalize());
    }
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        sprintf(line, "sleep 1.5 && KEEL_ROSTER= PORT=%s %.500s late_caller &", port, program);
        EQUAL(system(line), 0);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &inter);
    MPI_Comm_disconnect(&inter);
}

/* Another process holds a lock on the file, and an atomic write waits for it. */
static void locked_file(void) {
    char name[] = "/tmp/keel-test-XXXXXX";
    MPI_File file;
    MPI_Request request;
    if (rank == 0) close(mkstemp(name));
    MPI_Bcast(name, sizeof name, MPI_CHAR, 0, WORLD);
    MPI_File_open(WORLD, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_atomicity(file, 1);
    if (rank == 0) {
        int descriptor = open(name, O_RDWR);
        EQUAL(fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
        if (fork() == 0) linger(), _exit(0);
        close(descriptor);
    }
    MPI_Barrier(WORLD);
    EQUAL(MPI_File_iwrite_at(file, 0, &rank, 1, MPI_INT, &request), MPI_SUCCESS);
    wait_for(&request);
    MPI_File_close(&file);
}

static void session_after_finalize(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    finish();
    if (rank == 0) linger();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_disconnect(&comm);
    exit(MPI_Session_finalize(&session));
}

int main(int argc, char **argv) {
    const struct named_case cases[] = {
        CASE(slow_rank),
        CASE(polling_rank),
        CASE(stopped_rank),
        THREADED(late_thread, MULTIPLE),
        CASE(late_thread_unannounced),
        THREADED(thread_on_alarm, MULTIPLE),
        THREADED(general_request, MULTIPLE),
        CASE(general_request_on_alarm),
        CASE(held_lock),
        CASE(slow_operation),
        CASE(slow_child),
        CASE(late_caller),
        CASE(locked_file),
        CASE(session_after_finalize),
    };
    program = argv[0];
    return run_case(cases, argv[argc - 1]);
}
