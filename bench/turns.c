/* Threads of one rank on one communicator. They send to their own rank, so two CPUs are enough to run them at once.
 *
 *   turns turns [CASE]
 *
 * A figure is the time for each message of all threads together. The rank must be unbound.
 */
#include "cases.h"

#include <pthread.h>
#include <sched.h>

enum { MESSAGES = 1 << 14, TRIPS = 1 << 10, END = 2 };

/* The part of thread 0 or 1 in a case. Its number is its tag. */
typedef void Role(int thread, int count);
static Role *roles[2];
static int cpus[2], window;
static MPI_Comm comm;

static void converse(int thread, int count) {
    MPI_Request requests[2 * WINDOW];
    long sent[WINDOW], received[WINDOW];
    for (int round = 0; round < MESSAGES / count; round++) {
        for (int i = 0; i < count; i++) MPI_Irecv(&received[i], 1, MPI_LONG, 0, thread, comm, &requests[i]);
        for (int i = 0; i < count; i++) {
            sent[i] = round + i;
            MPI_Isend(&sent[i], 1, MPI_LONG, 0, thread, comm, &requests[count + i]);
        }
        MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < count; i++) REQUIRE(received[i] == round + i);
    }
}

static void converse_and_end(int thread, int count) {
    converse(thread, count);
    MPI_Send(NULL, 0, MPI_BYTE, 0, END, comm);
}

static void receive_end(int thread, int count) {
    (void)thread, (void)count;
    MPI_Recv(NULL, 0, MPI_BYTE, 0, END, comm, MPI_STATUS_IGNORE);
}

static void poll_for_end(int thread, int count) {
    for (int has_come = 0; !has_come;) MPI_Iprobe(0, END, comm, &has_come, MPI_STATUS_IGNORE);
    receive_end(thread, count);
}

static void trips(int thread, int count) {
    (void)count;
    for (long turn = 0; turn < TRIPS; turn++) {
        long value = turn % 2 == thread ? turn : -1;
        if (turn % 2 == thread)
            MPI_Send(&value, 1, MPI_LONG, 0, !thread, comm);
        else
            MPI_Recv(&value, 1, MPI_LONG, 0, thread, comm, MPI_STATUS_IGNORE);
        REQUIRE(value == turn);
    }
}

static void *play(void *argument) {
    int thread = (Role **)argument - roles;
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    CPU_SET(cpus[thread], &cpu);
    sched_setaffinity(0, sizeof cpu, &cpu);
    roles[thread](thread, window);
    return NULL;
}

static void run_threads(int count, int step) {
    (void)step;
    pthread_t threads[2];
    for (int i = 0; i < count; i++) REQUIRE(pthread_create(&threads[i], NULL, play, &roles[i]) == 0);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void measure_roles(const char *name, Role *first, Role *second, int at_a_time, int messages) {
    roles[0] = first, roles[1] = second, window = at_a_time;
    measure(name, run_threads, second ? 2 : 1, messages);
}

int main(int argc, char **argv) {
    int given, found = 0;
    cpu_set_t allowed;
    only = argc > 2 ? argv[2] : NULL;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &given);
    comm = MPI_COMM_WORLD;
    MPI_Comm_size(comm, &size);
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &allowed)) cpus[found++] = cpu;
    REQUIRE(given == MPI_THREAD_MULTIPLE && size == 1 && found == 2);

    measure_roles("stream_alone", converse, NULL, WINDOW, MESSAGES);
    measure_roles("stream_of_two", converse, converse, WINDOW, 2 * MESSAGES);
    measure_roles("singly_alone", converse, NULL, 1, MESSAGES);
    measure_roles("singly_of_two", converse, converse, 1, 2 * MESSAGES);
    measure_roles("singly_beside_a_receive", converse_and_end, receive_end, 1, MESSAGES);
    measure_roles("singly_beside_probes", converse_and_end, poll_for_end, 1, MESSAGES);
    measure_roles("thread_to_thread", trips, trips, 1, TRIPS);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Info_set(info, "mpi_assert_no_any_source", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    measure_roles("stream_of_two_with_hints", converse, converse, WINDOW, 2 * MESSAGES);
    measure_roles("singly_of_two_with_hints", converse, converse, 1, 2 * MESSAGES);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
