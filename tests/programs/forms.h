/* Runs one check of a collective in all its forms, at several lengths and on several communicators. */
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

enum { BLOCKING, NONBLOCKING, PERSISTENT, FORMS, MAX_RANKS = 32, UNTOUCHED = -7 };
static int form;

#define COLLECTIVE(Name, name, ...)                                                                                    \
    do {                                                                                                               \
        MPI_Request request_ = MPI_REQUEST_NULL;                                                                       \
        if (form == BLOCKING) C(MPI_##Name)(__VA_ARGS__);                                                              \
        if (form == NONBLOCKING) C(MPI_I##name)(__VA_ARGS__, &request_);                                               \
        if (form == PERSISTENT) C(MPI_##Name##_init)(__VA_ARGS__, MPI_INFO_NULL, &request_);                           \
        if (form == PERSISTENT) MPI_Start(&request_);                                                                  \
        wait_for(&request_);                                                                                           \
        if (form == PERSISTENT) MPI_Request_free(&request_);                                                           \
    } while (0)

struct trial {
    MPI_Comm comm;
    int inter, me, members, peers; /* The peers are the other group of an intercommunicator, or the members. */
    int side, other_side;          /* Which group this rank is in, and which its peers are in. */
    int count, in_place;
    int root, is_root, is_leaf; /* The argument, and whether this rank has the root's part and a peer's part. */
    int root_rank;
    int *out, *in, capacity;
};

/* Element `index` of what a rank has for another. */
static inline int value(int side, int from, int to, int index) {
    return side + 2 * from + 67 * to + 4099 * (index % 9973);
}

static inline void write_block(int *block, int count, int side, int from, int to) {
    for (int i = 0; i < count; i++) block[i] = value(side, from, to, i);
}

/* Checks a block and wipes it, so that whatever is left in the end was written out of bounds. */
static inline void take_block(int *block, int count, int side, int from, int to) {
    for (int i = 0; i < count; i++) {
        EQUAL(block[i], value(side, from, to, i));
        block[i] = UNTOUCHED;
    }
}

static inline void wipe(int *block, int count) {
    for (int i = 0; i < count; i++) block[i] = UNTOUCHED;
}

typedef void check_function(const struct trial *);

static inline void choose_root(struct trial *t, int turn) {
    int root_side = t->inter ? turn % 2 : t->side, here = root_side == t->side;
    t->root_rank = turn / 2 % (here ? t->members : t->peers);
    t->is_root = here && t->me == t->root_rank;
    t->is_leaf = !t->inter || !here;
    t->root = t->is_leaf ? t->root_rank : t->is_root ? MPI_ROOT : MPI_PROC_NULL;
}

static inline void try_on(MPI_Comm comm, int side, check_function *const *checks, int how_many, int longest) {
    const int counts[] = {0, 1, 11, 1025, longest};
    struct trial t = {.comm = comm, .inter = ASK(MPI_Comm_test_inter, comm), .side = side};
    t.me = ASK(MPI_Comm_rank, comm);
    t.members = ASK(MPI_Comm_size, comm);
    t.peers = t.inter ? ASK(MPI_Comm_remote_size, comm) : t.members;
    t.other_side = t.inter ? !side : side;
    for (int length = 0, turn = 0; length < LENGTH(counts); length++) {
        t.count = counts[length];
        t.capacity = (t.count + 4) * size;
        t.out = zeroed(t.capacity, sizeof(int));
        t.in = zeroed(t.capacity, sizeof(int));
        wipe(t.in, t.capacity);
        for (form = 0; form < FORMS; form++)
            for (int way = 0; way < 2; way++, turn++)
                for (int check = 0; check < how_many; check++) {
                    t.in_place = way && !t.inter;
                    choose_root(&t, turn);
                    CONTEXT("Check %d, form %d, count %d, in place %d, inter %d, root %d.", check, form, t.count,
                            t.in_place, t.inter, t.root);
                    checks[check](&t);
                    for (int i = 0; i < t.capacity; i++) EQUAL(t.in[i], UNTOUCHED);
                }
        free(t.out);
        free(t.in);
    }
}

/* Tries the world, a part of it in reverse order, and an intercommunicator between parts of unequal size. */
static inline void try_everywhere(check_function *const *checks, int how_many, int longest) {
    CHECK(size <= MAX_RANKS);
    try_on(WORLD, 0, checks, how_many, longest);
    if (size == 1) return;
    MPI_Comm part, inter;
    int border = (size + 2) / 3, side = rank >= border;
    MPI_Comm_split(WORLD, side, -rank, &part);
    try_on(part, side, checks, how_many, 3000);
    MPI_Intercomm_create(part, 0, WORLD, side ? border - 1 : size - 1, 0, &inter);
    try_on(inter, side, checks, how_many, 17000);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&part);
}

#endif
