/* The steps of the stress program. A lane is one thread of each rank. Its ranks all draw the same numbers, so each
 * knows every byte that it is to get. No step synchronises more than the standard requires. */
#ifndef TRAFFIC_H
#define TRAFFIC_H

#include "check.h"
#include <sys/wait.h>

enum { LONGEST = 512 * KIB, BURST = 6, GUARD = 0xa5 };
/* Tags, above those of a burst. */
enum { STRIDED = BURST, BUFFERED, RECEIVED, FORKED };

struct lane {
    uint64_t state;
    long steps;
    MPI_Comm comm;
    MPI_Win windows[2];                /* One allocated and one created, of LONGEST bytes each. */
    unsigned char *out, *in, *exposed; /* The first two have BURST slots, and come from MPI_Alloc_mem. */
    struct archive *archives[2];
};

static inline int draw(struct lane *lane, int limit) { return draw_from(&lane->state, limit); }

/* Each power of two is as likely, so that every protocol has its share. It leaves room for a guard. */
static inline int draw_length(struct lane *lane) { return draw(lane, LONGEST >> draw(lane, 19)); }

static inline unsigned char *slot(unsigned char *slots, int index) { return slots + index * LONGEST; }

/* A burst of messages to one rank, in any mode. Wildcards and equal tags must keep their order. */
static inline void burst(struct lane *lane, int seed) {
    MPI_Request sends[BURST], receives[BURST];
    MPI_Status statuses[BURST];
    int count = 1 + draw(lane, BURST), shift = draw(lane, size), lengths[BURST];
    int to = (rank + shift) % size, from = (rank + size - shift) % size;
    for (int i = 0; i < count; i++) {
        lengths[i] = draw_length(lane);
        fill(slot(lane->out, i), lengths[i], seed + i + rank);
        slot(lane->in, i)[lengths[i]] = GUARD;
        (draw(lane, 4) ? MPI_Isend : MPI_Issend)(slot(lane->out, i), lengths[i], MPI_BYTE, to, i / 2, lane->comm,
                                                 &sends[i]);
    }
    for (int i = 0; i < count; i++) {
        int tag = draw(lane, 2) ? i / 2 : MPI_ANY_TAG;
        if (draw(lane, 4)) {
            MPI_Irecv(slot(lane->in, i), LONGEST, MPI_BYTE, from, tag, lane->comm, &receives[i]);
        } else {
            MPI_Message message;
            MPI_Mprobe(from, tag, lane->comm, &message, MPI_STATUS_IGNORE);
            MPI_Imrecv(slot(lane->in, i), LONGEST, MPI_BYTE, &message, &receives[i]);
        }
    }
    MPI_Waitall(count, receives, statuses);
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) {
        EQUAL(ASK(MPI_Get_count, &statuses[i], MPI_BYTE), lengths[i]);
        CHECK(is_filled(slot(lane->in, i), lengths[i], seed + i + from));
        EQUAL(slot(lane->in, i)[lengths[i]], GUARD);
    }
}

/* Bursts of buffered sends, through a buffer with just the room for one. It is free again once they have been received.
 */
static inline void buffered(struct lane *lane, int seed) {
    int count = 1 + draw(lane, BURST), lengths[BURST], room = 0;
    for (int i = 0; i < count; i++) lengths[i] = draw_length(lane), room += lengths[i] + MPI_BSEND_OVERHEAD;
    void *buffer = malloc(room);
    MPI_Comm_attach_buffer(lane->comm, buffer, room);
    for (int round = 0; round < 3; round++, seed += BURST) {
        if (round > 0)
            MPI_Sendrecv(NULL, 0, MPI_BYTE, previous, RECEIVED, NULL, 0, MPI_BYTE, next, RECEIVED, lane->comm,
                         MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++) {
            fill(lane->out, lengths[i], seed + i + rank);
            MPI_Bsend(lane->out, lengths[i], MPI_BYTE, next, BUFFERED, lane->comm);
        }
        for (int i = 0; i < count; i++) {
            MPI_Status status;
            MPI_Recv(lane->in, LONGEST, MPI_BYTE, previous, BUFFERED, lane->comm, &status);
            EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), lengths[i]);
            CHECK(is_filled(lane->in, lengths[i], seed + i + previous));
        }
    }
    EQUAL(ASK(MPI_Comm_detach_buffer, lane->comm, &buffer), room);
    memset(buffer, GUARD, room);
    free(buffer);
}

/* A child has a copy of the memory as it was at the fork, while a message leaves it and another arrives. */
static inline void forked(struct lane *lane, int seed) {
    MPI_Request requests[2];
    unsigned char *kept = slot(lane->out, 1);
    int length = draw_length(lane), status = -1;
    fill(lane->out, length, seed + rank);
    fill(kept, length, seed);
    MPI_Irecv(lane->in, length, MPI_BYTE, previous, FORKED, lane->comm, &requests[0]);
    MPI_Isend(lane->out, length, MPI_BYTE, next, FORKED, lane->comm, &requests[1]);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        int is_intact = is_filled(kept, length, seed);
        memset(lane->out, GUARD, length), memset(lane->in, GUARD, length), memset(kept, GUARD, length);
        _exit(!is_intact);
    }
    fill(kept, length, seed + 1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
    CHECK(is_filled(lane->in, length, seed + previous) && is_filled(lane->out, length, seed + rank));
    CHECK(is_filled(kept, length, seed + 1));
}

static inline void strided_ring(struct lane *lane, int seed) {
    MPI_Datatype type;
    int block = 1 + draw(lane, 100), stride = block + draw(lane, block), count = draw_length(lane) / block;
    MPI_Type_vector(count, block, stride, MPI_BYTE, &type);
    MPI_Type_commit(&type);
    fill(lane->out, count * stride, seed + rank);
    MPI_Sendrecv(lane->out, 1, type, next, STRIDED, lane->in, count * block, MPI_BYTE, MPI_ANY_SOURCE, STRIDED,
                 lane->comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    for (int i = 0; i < count * block; i++)
        EQUAL(lane->in[i], pattern(i / block * stride + i % block, seed + previous));
}

/* Calls a collective in its blocking or its non-blocking form. */
#define EITHER(Name, name, ...)                                                                                        \
    do {                                                                                                               \
        MPI_Request request_ = MPI_REQUEST_NULL;                                                                       \
        draw(lane, 2) ? MPI_##Name(__VA_ARGS__, lane->comm) : MPI_I##name(__VA_ARGS__, lane->comm, &request_);         \
        wait_for(&request_);                                                                                           \
    } while (0)

static inline void broadcast(struct lane *lane, int seed) {
    int root = draw(lane, size), length = draw_length(lane);
    fill(lane->in, length, seed + rank);
    EITHER(Bcast, bcast, lane->in, length, MPI_BYTE, root);
    CHECK(is_filled(lane->in, length, seed + root));
}

static inline void check_sum(const unsigned char *sums, int length, int seed, int ranks) {
    for (int i = 0; i < length; i++) {
        unsigned char sum = 0;
        for (int from = 0; from < ranks; from++) sum += pattern(i, seed + from);
        EQUAL(sums[i], sum);
    }
}

static inline void reduce(struct lane *lane, int seed) {
    int length = draw_length(lane), is_scan = !draw(lane, 4);
    fill(lane->out, length, seed + rank);
    if (is_scan) EITHER(Scan, scan, lane->out, lane->in, length, MPI_UINT8_T, MPI_SUM);
    if (!is_scan) EITHER(Allreduce, allreduce, lane->out, lane->in, length, MPI_UINT8_T, MPI_SUM);
    check_sum(lane->in, length, seed, is_scan ? rank + 1 : size);
}

static inline void all_to_all(struct lane *lane, int seed) {
    int length = draw_length(lane) / size;
    for (int to = 0; to < size; to++) fill(lane->out + to * length, length, seed + rank * size + to);
    EITHER(Alltoall, alltoall, lane->out, length, MPI_BYTE, lane->in, length, MPI_BYTE);
    for (int from = 0; from < size; from++)
        CHECK(is_filled(lane->in + from * length, length, seed + from * size + rank));
}

static inline void put_and_get(struct lane *lane, int seed) {
    MPI_Win win = lane->windows[draw(lane, 2)];
    int length = draw_length(lane), at = draw(lane, LONGEST - length);
    fill(lane->out, length, seed + rank);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(lane->out, length, MPI_BYTE, next, at, length, MPI_BYTE, win);
    MPI_Win_fence(0, win);
    MPI_Get(lane->in, length, MPI_BYTE, rank, at, length, MPI_BYTE, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(is_filled(lane->in, length, seed + previous));
    /* The next step may lock the window, which it must not while any rank has it exposed. */
    MPI_Barrier(lane->comm);
}

/* The target overwrites a range, and then all others add to it at once. */
static inline void accumulate(struct lane *lane, int seed) {
    MPI_Win win = lane->windows[draw(lane, 2)];
    int length = draw_length(lane) / 8, target = draw(lane, size);
    int lock = draw(lane, 2) ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
    fill(lane->out, length, seed + rank);
    for (int turn = 0; turn < 3; turn++) {
        MPI_Win_lock(lock, target, 0, win);
        if (turn == 2) MPI_Get(lane->in, length, MPI_BYTE, target, 0, length, MPI_BYTE, win);
        if (turn == (rank != target))
            MPI_Accumulate(lane->out, length, MPI_UINT8_T, target, 0, length, MPI_UINT8_T, turn ? MPI_SUM : MPI_REPLACE,
                           win);
        MPI_Win_unlock(target, win);
        MPI_Barrier(lane->comm);
    }
    check_sum(lane->in, length, seed, size);
}

static inline void renew_communicator(struct lane *lane, int seed) {
    MPI_Comm old = lane->comm;
    seed % 2 ? MPI_Comm_dup(old, &lane->comm) : MPI_Comm_split(old, 0, rank, &lane->comm);
    MPI_Comm_free(&old);
}

#endif
