/* What each call gives once the last rank has died, or a communicator is revoked. It needs 4 ranks or more. */
#include "mortal.h"
#include <pthread.h>
#include <sys/mman.h>

static int last, cell;
static char **arguments, bulk[MIB];

/* The others may still be in the call before. */
static void lose_last(void) {
    int flag = 1;
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == last) die();
}

static void await_death(int other) {
    FAILS(MPI_Recv(NULL, 0, MPI_INT, other, 99, WORLD, IGNORE), MPIX_ERR_PROC_FAILED);
}

/* The world rank of each of a group's members, as digits. */
static int digits_of(MPI_Group group) {
    MPI_Group world;
    int digits = 0;
    MPI_Comm_group(WORLD, &world);
    for (int i = 0; i < ASK(MPI_Group_size, group); i++)
        digits = 10 * digits + ASK(MPI_Group_translate_ranks, group, 1, &i, world);
    MPI_Group_free(&world), MPI_Group_free(&group);
    return digits;
}

static int listed(int (*list)(MPI_Comm, MPI_Group *), MPI_Comm comm) {
    MPI_Group group;
    WORKS(list(comm, &group));
    return digits_of(group);
}

static MPI_Comm halves(void) {
    MPI_Comm half, inter;
    WORKS(MPI_Comm_split(WORLD, rank % 2, 0, &half));
    WORKS(MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter));
    MPI_Comm_free(&half);
    return inter;
}

CASE(messages) {
    MPI_Request early[3], persistent;
    MPI_Message message;
    if (rank == last) MPI_Send(&last, 1, MPI_INT, 0, 7, WORLD);
    MPI_Irecv(&cell, 1, MPI_INT, last, 0, WORLD, &early[0]);
    MPI_Isend(bulk, MIB, MPI_BYTE, last, 1, WORLD, &early[1]);
    MPI_Issend(NULL, 0, MPI_BYTE, last, 1, WORLD, &early[2]);
    if (rank == 0) WORKS(MPI_Probe(last, 7, WORLD, IGNORE));
    lose_last();
    for (int i = 0; i < LENGTH(early); i++) {
        FAILS(MPI_Wait(&early[i], IGNORE), MPIX_ERR_PROC_FAILED);
        CHECK(early[i] == MPI_REQUEST_NULL);
    }
    if (rank == 0) CHECK(MPI_Recv(&cell, 1, MPI_INT, last, 7, WORLD, IGNORE) == MPI_SUCCESS && cell == last);
    FAILS(MPI_Send(&cell, 1, MPI_INT, last, 0, WORLD), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Probe(last, 0, WORLD, IGNORE), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Mprobe(last, 0, WORLD, &message, IGNORE), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Sendrecv_replace(bulk, MIB, MPI_BYTE, last, 0, last, 0, WORLD, IGNORE), MPIX_ERR_PROC_FAILED);
    /* A call that only starts an operation leaves the error to the one that ends it. */
    WORKS(MPI_Isend(&cell, 1, MPI_INT, last, 0, WORLD, early));
    FAILS(MPI_Wait(early, IGNORE), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Recv_init(&cell, 1, MPI_INT, last, 0, WORLD, &persistent));
    WORKS(MPI_Start(&persistent));
    FAILS(MPI_Wait(&persistent, IGNORE), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Request_free(&persistent));
    size--, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    pass_round(8), pass_round(MIB);
}

CASE(any_source) {
    MPI_Request request;
    MPI_Status status;
    int flag = 1;
    MPI_Irecv(&cell, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    lose_last();
    FAILS(MPI_Wait(&request, IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Test(&request, &flag, IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(request != MPI_REQUEST_NULL && !flag);
    FAILS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    FAILS(status.MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
    FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(listed(MPIX_Comm_get_failed, WORLD) == last && listed(MPIX_Comm_failure_get_acked, WORLD) == 0);
    CHECK(ASK(MPIX_Comm_ack_failed, WORLD, 0) == 0 && ASK(MPIX_Comm_ack_failed, WORLD, size) == 1);
    FAILS(MPIX_Comm_ack_failed(WORLD, -1, &flag), MPI_ERR_ARG);
    CHECK(listed(MPIX_Comm_failure_get_acked, WORLD) == last);
    WORKS(MPIX_Comm_agree(WORLD, &flag));
    MPI_Send(&rank, 1, MPI_INT, (rank + 1) % last, 0, WORLD);
    WORKS(MPI_Wait(&request, &status));
    CHECK(cell == status.MPI_SOURCE && (cell + 1) % last == rank);
}

/* The first request would wait for ever. */
CASE(several_requests) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &requests[0]);
    MPI_Irecv(NULL, 0, MPI_INT, last, 1, WORLD, &requests[1]);
    lose_last();
    FAILS(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    FAILS(statuses[0].MPI_ERROR, MPI_ERR_PENDING);
    FAILS(statuses[1].MPI_ERROR, MPIX_ERR_PROC_FAILED);
    MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
    WORKS(MPI_Waitall(2, requests, statuses));
}

/* Calls that fail at once still bring the news of a revocation. */
CASE(repeated_calls) {
    int class;
    lose_last();
    if (rank == 0) await_death(last), usleep(20000), WORKS(MPIX_Comm_revoke(WORLD));
    do class = class_of(rank % 2 ? MPI_Barrier(WORLD) : MPI_Send(NULL, 0, MPI_INT, last, 0, WORLD));
    while (class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED);
    EQUAL(class, MPIX_ERR_REVOKED);
}

CASE(agreement) {
    MPI_Request request;
    int flag = ~(1 << rank);
    lose_last();
    FAILS(MPIX_Comm_agree(WORLD, &flag), MPIX_ERR_PROC_FAILED);
    CHECK(flag == -(1 << last) && listed(MPIX_Comm_get_failed, WORLD) == last);
    if (rank > 0) WORKS(MPIX_Comm_failure_ack(WORLD));
    WORKS(MPIX_Comm_iagree(WORLD, &flag, &request));
    FAILS(MPI_Wait(&request, IGNORE), MPIX_ERR_PROC_FAILED);
    WORKS(MPIX_Comm_failure_ack(WORLD));
    flag = rank == 1 ? 6 : 7;
    CHECK(MPIX_Comm_agree(WORLD, &flag) == MPI_SUCCESS && flag == 6);
    if (rank == 0) die();
    await_death(0);
    EQUAL(listed(MPIX_Comm_get_failed, WORLD), 10 * last);
}

CASE(shrinking) {
    MPI_Comm apart, smaller, copy;
    MPI_Request request;
    MPI_Group group;
    WORKS(MPI_Comm_split(WORLD, rank == last, 0, &apart));
    lose_last();
    FAILS(MPI_Barrier(WORLD), MPIX_ERR_PROC_FAILED);
    FAILS(MPI_Comm_dup(WORLD, &copy), MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Barrier(apart));
    WORKS(MPIX_Comm_ishrink(WORLD, &smaller, &request));
    wait_for(&request);
    CHECK(ASK(MPI_Comm_compare, smaller, apart) == MPI_CONGRUENT && listed(MPIX_Comm_get_failed, smaller) == 0);
    FAILS(MPI_Send(NULL, 0, MPI_INT, last, 0, smaller), MPI_ERR_RANK);
    for (int i = 0; i < 20; i++)
        CHECK(MPI_Allreduce(&i, &cell, 1, MPI_INT, MPI_SUM, smaller) == MPI_SUCCESS && cell == i * last);
    MPI_Comm_group(smaller, &group);
    WORKS(MPI_Comm_create_group(WORLD, group, 0, &copy));
    WORKS(MPI_Barrier(copy));
    MPI_Group_free(&group), MPI_Comm_free(&copy), MPI_Comm_free(&smaller), MPI_Comm_free(&apart);
}

CASE(two_groups) {
    MPI_Comm inter = halves(), merged;
    int flag = 1 << rank % 2 | 4;
    lose_last();
    FAILS(MPIX_Comm_agree(inter, &flag), MPIX_ERR_PROC_FAILED);
    EQUAL(flag, 2 >> rank % 2 | 4);
    MPI_Comm smaller = shrunk(inter);
    EQUAL(size_of(smaller) + ASK(MPI_Comm_remote_size, smaller), last);
    WORKS(MPI_Intercomm_merge(smaller, rank % 2, &merged));
    WORKS(MPI_Barrier(merged));
    MPI_Comm_free(&merged), MPI_Comm_disconnect(&smaller), MPI_Comm_disconnect(&inter);
}

/* Nobody dies. */
CASE(revocation) {
    for (int round = 0; round < 6; round++) {
        MPI_Comm comm = round % 2 ? halves() : shrunk(WORLD);
        MPI_Request requests[3];
        int flag = 1, other = round % 2 ? 0 : next;
        CHECK(!ASK(MPIX_Comm_is_revoked, comm));
        MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
        MPI_Isend(bulk, MIB, MPI_BYTE, other, 2, comm, &requests[1]);
        MPI_Issend(NULL, 0, MPI_BYTE, other, 2, comm, &requests[2]);
        MPI_Barrier(WORLD);
        if (rank == round % size) WORKS(MPIX_Comm_revoke(comm));
        FAILS(MPI_Allreduce(&flag, &cell, 1, MPI_INT, MPI_SUM, comm), MPIX_ERR_REVOKED);
        for (int i = 0; i < LENGTH(requests); i++) FAILS(MPI_Wait(&requests[i], IGNORE), MPIX_ERR_REVOKED);
        FAILS(MPI_Send(NULL, 0, MPI_INT, other, 0, comm), MPIX_ERR_REVOKED);
        FAILS(MPI_Iprobe(other, 0, comm, &flag, IGNORE), MPIX_ERR_REVOKED);
        CHECK(ASK(MPIX_Comm_is_revoked, comm) && MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS);
        MPI_Comm again = shrunk(comm);
        CHECK(ASK(MPI_Comm_compare, again, comm) == MPI_CONGRUENT && MPI_Barrier(again) == MPI_SUCCESS);
        WORKS(MPI_Comm_free(&again) || MPI_Comm_free(&comm));
    }
    int flag = 1;
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == 0) MPIX_Comm_revoke(WORLD);
}

/* Nobody dies. What is left of a revoked communicator must not touch those that follow, and must itself end. */
CASE(leftovers) {
    MPI_Comm comm, later;
    MPI_Request request;
    int flag = 1;
    /* A message comes only after its receiver has freed the communicator. */
    WORKS(MPI_Comm_dup(WORLD, &comm));
    MPI_Barrier(WORLD);
    if (rank == 1) MPI_Send(&last, 1, MPI_INT, 0, 0, comm), MPIX_Comm_revoke(comm);
    if (rank == 0) usleep(20000);
    WORKS(MPI_Comm_free(&comm) || MPI_Comm_dup(WORLD, &later));
    if (rank == 1) WORKS(MPI_Send(&flag, 1, MPI_INT, 0, 0, later));
    if (rank == 0) CHECK(MPI_Recv(&cell, 1, MPI_INT, 1, 0, later, IGNORE) == MPI_SUCCESS && cell == flag);

    /* A send outlives its communicator by many others. */
    if (rank == 0) {
        MPI_Isend(bulk, MIB, MPI_BYTE, 1, 0, later, &request), MPI_Comm_free(&later);
        for (int i = 0; i < 3000; i++) MPI_Comm_dup(MPI_COMM_SELF, &comm), MPI_Comm_free(&comm);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) MPIX_Comm_revoke(later);
    rank == 0 ? FAILS(MPI_Wait(&request, IGNORE), MPIX_ERR_REVOKED) : WORKS(MPI_Comm_free(&later));
}

/* Nobody dies. Rank 1 answers a synchronous send long after that has failed, when its number has come round again. */
CASE(late_answer) {
    static MPI_Request requests[5000];
    MPI_Comm comm = shrunk(WORLD);
    if (rank == 1) MPI_Irecv(NULL, 0, MPI_INT, 0, 0, comm, requests);
    MPI_Barrier(WORLD);
    if (rank == 1) usleep(300000), MPI_Wait(requests, IGNORE);
    if (rank == 2) usleep(50000), MPIX_Comm_revoke(comm);
    if (rank == 0) {
        usleep(10000), MPI_Ssend(NULL, 0, MPI_INT, 1, 0, comm);
        for (int i = 0; i < 4000; i++)
            MPI_Irecv(NULL, 0, MPI_INT, 2, 1, WORLD, requests), MPI_Cancel(requests), wait_for(requests);
        for (int i = 0; i < 120; i++) MPI_Issend(NULL, 0, MPI_INT, 2, 2, WORLD, &requests[i]);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < 120 && rank == 0; i++) CHECK(MPI_Test(&requests[i], &cell, IGNORE) == MPI_SUCCESS && !cell);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 120; i++)
        rank == 0 ? wait_for(&requests[i]) : WORKS(rank == 2 && MPI_Recv(NULL, 0, MPI_INT, 0, 2, WORLD, IGNORE));
    MPI_Comm_free(&comm);
}

static void *revoke_soon(void *comm) {
    usleep(rand() % 300), MPIX_Comm_revoke(*(MPI_Comm *)comm);
    return NULL;
}

/* Nobody dies. A second thread revokes the communicator while windows are being made of it. */
CASE(interrupted_windows) {
    for (int i = 0; i < 300; i++) {
        MPI_Comm comm = shrunk(WORLD);
        MPI_Win window;
        pthread_t thread;
        int code;
        if (rank == 0) pthread_create(&thread, NULL, revoke_soon, &comm);
        while (!(code = MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, comm, &window)))
            WORKS(MPI_Win_free(&window));
        FAILS(code, MPIX_ERR_REVOKED);
        if (rank == 0) pthread_join(thread, NULL);
        MPI_Comm_free(&comm);
    }
}

/* An access that would be a mere copy fails too, as the first of its epoch or as a later one. */
CASE(mapped_window) {
    MPI_Win windows[2];
    int *memory, value = 0;
    for (int i = 0; i < 2; i++) {
        WORKS(MPI_Win_allocate(sizeof value, 1, MPI_INFO_NULL, WORLD, &memory, &windows[i]));
        MPI_Win_set_errhandler(windows[i], MPI_ERRORS_RETURN);
        WORKS(MPI_Win_fence(0, windows[i]));
    }
    WORKS(MPI_Put(&value, 1, MPI_INT, rank, 0, 1, MPI_INT, windows[1]));
    lose_last(), await_death(last);
    for (int i = 0; i < 2; i++) {
        FAILS(MPI_Put(&value, 1, MPI_INT, last, 0, 1, MPI_INT, windows[i]), MPIX_ERR_PROC_FAILED);
        FAILS(MPI_Get(&value, 1, MPI_INT, last, 0, 1, MPI_INT, windows[i]), MPIX_ERR_PROC_FAILED);
        WORKS(MPI_Win_free(&windows[i]));
    }
}

/* Ranks 0 and 1 meet a group that has lost a rank other than its leader. */
CASE(groups_that_meet) {
    MPI_Group world, groups[2];
    MPI_Comm inter;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 2, (int[]){0, 1}, &groups[0]), MPI_Group_excl(world, 2, (int[]){0, 1}, &groups[1]);
    lose_last();
    FAILS(MPI_Intercomm_create_from_groups(groups[rank > 1], 0, groups[rank < 2], 0, "", MPI_INFO_NULL,
                                           MPI_ERRORS_RETURN, &inter),
          MPIX_ERR_PROC_FAILED);
    MPI_Group_free(&world), MPI_Group_free(&groups[0]), MPI_Group_free(&groups[1]);
}

/* The last rank dies while the root waits at a port where nobody accepts. The name that it has published goes with it.
 */
CASE(ports) {
    char port[MPI_MAX_PORT_NAME], found[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Open_port(MPI_INFO_NULL, port);
    if (rank == last) WORKS(MPI_Publish_name("service", MPI_INFO_NULL, port));
    MPI_Barrier(WORLD);
    if (rank == last) ualarm(100000, 0);
    FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &inter), MPIX_ERR_PROC_FAILED);
    if (rank == 0) {
        WORKS(MPI_Publish_name("service", MPI_INFO_NULL, port) || MPI_Lookup_name("service", MPI_INFO_NULL, found));
        CHECK(!strcmp(found, port) && MPI_Unpublish_name("service", MPI_INFO_NULL, port) == MPI_SUCCESS);
    }
    MPI_Close_port(port);
}

/* Spawns one process. The argument says whether that aborts, or all its parents die. */
CASE(family) {
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    int is_child = inter != MPI_COMM_NULL, child_dies = !strcmp(arguments[2], "child"), flag = 1;
    if (!is_child)
        WORKS(MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE));
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    MPIX_Comm_agree(inter, &flag);
    if (is_child == child_dies) is_child ? MPI_Abort(MPI_COMM_SELF, 7) : raise(SIGKILL);
    FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, 0, inter, IGNORE), MPIX_ERR_PROC_FAILED);
}

CASE(held_lock) {
    MPI_Win windows[2];
    int *base;
    WORKS(MPI_Win_allocate(sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &windows[0]));
    WORKS(MPI_Win_create(&cell, sizeof(int), 1, MPI_INFO_NULL, WORLD, &windows[1]));
    for (int i = 0; i < 2; i++) {
        MPI_Win_set_errhandler(windows[i], MPI_ERRORS_RETURN);
        if (rank == last)
            WORKS(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[i]) ||
                  MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[i]) || MPI_Win_flush(0, windows[i]));
    }
    lose_last();
    for (int i = 0; i < 2; i++) {
        int code = MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, windows[i]), got;
        if (!code) code = MPI_Get(&got, 1, MPI_INT, 0, 0, 1, MPI_INT, windows[i]);
        FAILS(code ? code : MPI_Win_unlock(0, windows[i]), MPIX_ERR_PROC_FAILED);
        FAILS(MPI_Win_fence(0, windows[i]), MPIX_ERR_PROC_FAILED);
        CHECK(MPI_Win_free(&windows[i]) == MPI_SUCCESS && windows[i] == MPI_WIN_NULL);
    }
}

/* 32 KiB. On the last rank, reading the second half is a crash. */
static void *treacherous(void) {
    char *memory = mmap(NULL, 32 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (rank == last) mprotect(memory + 16 * KIB, 16 * KIB, PROT_NONE);
    return memory;
}

/* The last rank dies half-way through a record, while it holds rank 0's inbox. The others then need that. */
CASE(torn_message) {
    if (rank == last) MPI_Send(treacherous(), 32 * KIB, MPI_BYTE, 0, 0, WORLD);
    FAILS(MPI_Recv(bulk, 32 * KIB, MPI_BYTE, last, 0, WORLD, IGNORE), MPIX_ERR_PROC_FAILED);
    size--, next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int i = 0; i < 20; i++) pass_round(i % 2 ? 8 : 32 * KIB);
}

/* A receive from any source fails, or gets rank 1's message and nothing else. */
CASE(torn_and_overtaken) {
    int flag = 1;
    memset(bulk, 1, 32 * KIB);
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == last) usleep(100), MPI_Send(treacherous(), 32 * KIB, MPI_BYTE, 0, 0, WORLD);
    if (rank == 1) usleep(1000), MPI_Send(bulk, 1, MPI_BYTE, 0, 0, WORLD);
    if (rank == 0 && !MPI_Recv(bulk, 32 * KIB, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, IGNORE))
        CHECK(!memchr(bulk, 0, 32 * KIB));
}

CASE(torn_collective) {
    int code = MPI_SUCCESS;
    for (int i = 0; i < 10 && !code; i++)
        code = MPI_Allreduce(i < 9 ? bulk + MIB / 2 : treacherous(), bulk, 4 * KIB, MPI_DOUBLE, MPI_SUM, WORLD);
    FAILS(code, MPIX_ERR_PROC_FAILED);
}

/* No atomic instruction adds these, so the last rank dies with the lock of the target's updates. */
CASE(torn_update) {
    MPI_Datatype wide = MPI_C_LONG_DOUBLE_COMPLEX;
    MPI_Win window;
    void *base, *operands = treacherous();
    int count = 32 * KIB / ASK(MPI_Type_size, wide), flag = 1;
    WORKS(MPI_Win_allocate(32 * KIB, 1, MPI_INFO_NULL, WORLD, &base, &window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPIX_Comm_agree(WORLD, &flag);
    int code = MPI_Win_lock_all(0, window);
    while (!code)
        code = MPI_Accumulate(operands, count, wide, 0, 0, count, wide, MPI_SUM, window) ?: MPI_Win_flush(0, window);
    FAILS(code, MPIX_ERR_PROC_FAILED);
    WORKS(MPI_Win_free(&window));
}

/* The upper two ranks end, by MPI_Abort or by MPI_ERRORS_ABORT. */
static void abort_upper(int by_handler) {
    MPI_Comm part;
    int flag = 1;
    WORKS(MPI_Comm_split(WORLD, rank >= last - 1, 0, &part));
    MPI_Comm_set_errhandler(part, MPI_ERRORS_ABORT);
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == last) by_handler ? MPI_Send(NULL, 0, MPI_INT, 2, 0, part) : MPI_Abort(part, 5);
    if (rank == last - 1) pause();
    await_death(last), await_death(last - 1);
    WORKS(MPI_Barrier(part) || MPI_Comm_free(&part));
}

CASE(partial_abort) { abort_upper(0); }

CASE(aborting_handler) { abort_upper(1); }

CASE(whole_abort) {
    lose_last();
    await_death(last);
    rank ? pause() : MPI_Abort(WORLD, 5);
}

CASE(fatal_handler) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    if (rank == last) die();
    rank ? pause() : MPI_Recv(NULL, 0, MPI_INT, last, 0, WORLD, IGNORE);
}

CASE(early_exit) {
    if (rank == last) exit(0);
    await_death(last);
}

CASE(no_survivor) { die(); }

CASE(deadlock) {
    lose_last();
    MPI_Recv(NULL, 0, MPI_INT, (rank + 1) % last, 0, WORLD, IGNORE);
}

/* The last rank runs a command that takes its whole host away, which has two ranks. */
CASE(lost_host) {
    int flag = 1;
    pass_round(MIB);
    MPIX_Comm_agree(WORLD, &flag);
    if (rank == last) system(arguments[2]);
    if (rank >= last - 1) pause();
    MPI_Request request;
    MPI_Isend(bulk, MIB, MPI_BYTE, last, 0, WORLD, &request);
    FAILS(MPI_Wait(&request, IGNORE), MPIX_ERR_PROC_FAILED);
    await_death(last - 1);
}

static void *wait_on(void *comm) {
    FAILS(MPI_Recv(NULL, 0, MPI_INT, last, 0, *(MPI_Comm *)comm, IGNORE), MPIX_ERR_PROC_FAILED);
    MPI_Comm smaller = shrunk(*(MPI_Comm *)comm);
    CHECK(size_of(smaller) == last && MPI_Barrier(smaller) == MPI_SUCCESS);
    MPI_Comm_free(&smaller), MPI_Comm_free(comm);
    return NULL;
}

CASE(threads) {
    MPI_Comm comms[3];
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) WORKS(MPI_Comm_dup(WORLD, &comms[i]));
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, wait_on, &comms[i]);
    lose_last();
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
}

/* Twice the last of all dies, and a new process takes its place. The second to die is the first replacement. */
CASE(replacement) {
    MPI_Comm all = WORLD, inter;
    int round = 0, flag = 1;
    MPI_Comm_get_parent(&inter);
    for (; round <= 2; round++) {
        if (inter != MPI_COMM_NULL) {
            WORKS(MPI_Intercomm_merge(inter, size == 1, &all));
            MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
            WORKS(MPI_Allreduce(MPI_IN_PLACE, &round, 1, MPI_INT, MPI_MAX, all) || MPI_Comm_free(&inter));
            if (size > 1) EQUAL(size_of(all), size);
        }
        MPIX_Comm_agree(all, &flag);
        if (round == 2) break;
        if (ASK(MPI_Comm_rank, all) == size_of(all) - 1) die();
        FAILS(MPI_Barrier(all), MPIX_ERR_PROC_FAILED);
        MPI_Comm smaller = shrunk(all);
        WORKS(MPI_Comm_spawn(arguments[0], arguments + 1, 1, MPI_INFO_NULL, 0, smaller, &inter, MPI_ERRCODES_IGNORE));
        MPI_Comm_free(&smaller);
    }
    if (size == 1) exit(MPI_Finalize());
}

/* Nobody dies, unless the handler ends the job. */
CASE(initial_handler) { FAILS(MPI_Comm_size(MPI_COMM_NULL, &cell), MPI_ERR_COMM); }

int main(int argc, char **argv) {
    int *tolerates, found;
    CHECK(argc > 1 && chosen);
    start_at(chosen == threads || chosen == interrupted_windows ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    if (chosen != initial_handler) return_errors();
    MPI_Comm_get_attr(WORLD, MPIX_FT, &tolerates, &found);
    CHECK(found && *tolerates == !getenv("INTOLERANT"));
    arguments = argv, last = size - 1;
    chosen();
    return finish_survivors();
}
