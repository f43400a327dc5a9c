/* Jobs that can never go on. */
#include "case.h"

static char long_message[MIB];

static void ring(void) { receive(previous, 0); }
static void long_sends(void) { MPI_Send(long_message, MIB, MPI_BYTE, next, 3, WORLD); }
static void short_sends(void) { send_to(next, 3), receive(previous, 3); }
static void wrong_tag(void) { rank ? send_to(0, 8) : receive(1, 7); }
static void probe(void) { MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE); }
static void absent_from_barrier(void) { rank ? (void)MPI_Barrier(WORLD) : receive(1, 0); }
static void other_root(void) { MPI_Bcast(&value, 1, MPI_INT, 1 - rank, WORLD); }
static void both_roots(void) { MPI_Bcast(&value, 1, MPI_INT, rank, WORLD); }
static void lone_root(void) {
    if (rank == 0) both_roots();
}
static void next_root(void) { MPI_Bcast(&value, 1, MPI_INT, next, WORLD); }
/* Only a later call can take the fast path of a board. */
static void next_root_later(void) { MPI_Barrier(WORLD), next_root(); }
static void other_size(void) { MPI_Allreduce(MPI_IN_PLACE, long_message, 1 + rank, MPI_INT, MPI_SUM, WORLD); }

static void keep_right(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
}

/* The first rank has so little that it would take a board, and the others would send messages. */
static void far_less_for_a_function(void) {
    MPI_Op op;
    MPI_Op_create(keep_right, 0, &op);
    MPI_Barrier(WORLD);
    MPI_Allreduce(MPI_IN_PLACE, long_message, rank ? 500 : 1, MPI_INT, op, WORLD);
}

static void other_call(void) {
    if (rank == 0) MPI_Reduce(&rank, &value, 1, MPI_INT, MPI_SUM, 0, WORLD);
    if (rank == 1) MPI_Gather(&rank, 1, MPI_INT, NULL, 1, MPI_INT, 0, WORLD);
}

static void absent_from_nonblocking(void) {
    MPI_Request request;
    if (rank == 0)
        MPI_Irecv(&value, 1, MPI_INT, 1, 0, WORLD, &request);
    else
        MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void threaded_communicators(void) {
    MPI_Comm comms[2];
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &value, 1, MPI_INT, previous, 0, comms[rank], MPI_STATUS_IGNORE);
}

/* Tags 0 and 1 then go by two engines. */
static MPI_Comm spread_by_tag(void) {
    MPI_Comm comm;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(WORLD, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

static void threaded_tags(void) {
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &value, 1, MPI_INT, previous, 1, spread_by_tag(), MPI_STATUS_IGNORE);
}

static void send_before_receiving(int bytes) {
    MPI_Comm comm = spread_by_tag();
    MPI_Request request;
    MPI_Isendrecv(long_message, bytes, MPI_BYTE, next, 0, NULL, 0, MPI_BYTE, MPI_PROC_NULL, 1, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Recv(long_message, bytes, MPI_BYTE, previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}
static void threaded_long_sends(void) { send_before_receiving(MIB); }
static void threaded_short_sends(void) { send_before_receiving(8); }

/* Only the first of the two collectives is waited for. */
static void absent_from_two(void) {
    MPI_Comm later;
    MPI_Request requests[2];
    MPI_Comm_dup(WORLD, &later);
    MPI_Comm_set_name(later, "later");
    for (int i = 0; i < 8; i++) {
        MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, later, &requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    }
    if (rank == 0) receive(1, 0);
    MPI_Iallreduce(&rank, &value, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
    MPI_Iallreduce(&rank, long_message, 1, MPI_INT, MPI_SUM, later, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void extra_barrier(void) {
    if (rank == 0) MPI_Barrier(WORLD);
}

static void wrong_communicator(void) {
    MPI_Comm comm;
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Comm_set_name(comm, "backwards");
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    if (rank == 1) send_to(0, 0);
}

static void requests(void) {
    MPI_Request idle, awaited[2] = {MPI_REQUEST_NULL};
    MPI_Irecv(long_message, 1, MPI_INT, next, 1, WORLD, &idle);
    MPI_Issend(&value, 1, MPI_INT, next, 2, WORLD, &awaited[1]);
    rank ? MPI_Waitall(2, awaited, MPI_STATUSES_IGNORE) : MPI_Waitany(2, awaited, &value, MPI_STATUS_IGNORE);
}

static void locks(void) {
    MPI_Win win = small_window();
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
}

static void no_post(void) {
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Win_start(all, 0, small_window());
}

static void *receive_later(void *unused) { return receive(next, 5), unused; }
static void *idle(void *unused) { return pause(), unused; }
static void threads(void) { in_thread(receive_later), receive(next, 6); }
static void joined_thread(void) { pthread_join(in_thread(receive_later), NULL); }
static void funneled(void) { in_thread(idle), ring(); }

/* These three could go on, and wait to be asked. */
static void one_computes(void) { rank ? ring() : (void)pause(); }

static void polling(void) {
    while (!value) MPI_Iprobe(next, 9, WORLD, &value, MPI_STATUS_IGNORE);
}

static void flushing(void) {
    void *base;
    MPI_Win win;
    MPI_Win_allocate(1, 1, MPI_INFO_NULL, WORLD, &base, &win);
    MPI_Win_lock_all(0, win);
    while (!value) MPI_Win_flush(0, win);
}

int main(int argc, char **argv) {
    const struct named_case cases[] = {
        CASE(ring),
        CASE(long_sends),
        CASE(short_sends),
        CASE(wrong_tag),
        CASE(probe),
        CASE(absent_from_barrier),
        CASE(other_root),
        CASE(both_roots),
        CASE(lone_root),
        CASE(next_root),
        CASE(next_root_later),
        CASE(other_size),
        CASE(far_less_for_a_function),
        CASE(absent_from_nonblocking),
        CASE(absent_from_two),
        THREADED(threaded_communicators, MULTIPLE),
        THREADED(threaded_tags, MULTIPLE),
        THREADED(threaded_long_sends, MULTIPLE),
        THREADED(threaded_short_sends, MULTIPLE),
        CASE(other_call),
        CASE(extra_barrier),
        CASE(wrong_communicator),
        CASE(requests),
        CASE(locks),
        CASE(no_post),
        THREADED(threads, MULTIPLE),
        THREADED(joined_thread, MULTIPLE),
        THREADED(funneled, FUNNELED),
        CASE(one_computes),
        CASE(polling),
        CASE(flushing),
    };
    return run_case(cases, argv[argc - 1]);
}
