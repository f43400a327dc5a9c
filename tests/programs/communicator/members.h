/* Checks who is in a group or a communicator, by their ranks in the world. */
#ifndef MEMBERS_H
#define MEMBERS_H

#include "check.h"

enum { MAX_RANKS = 32 };

static inline MPI_Group group_of(MPI_Comm comm) {
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    return group;
}

/* Frees the group too. */
static inline void check_group(MPI_Group group, const int *members, int count) {
    MPI_Group world = group_of(WORLD);
    int mine = MPI_UNDEFINED;
    EQUAL(ASK(MPI_Group_size, group), count);
    for (int i = 0; i < count; i++) {
        EQUAL(ASK(MPI_Group_translate_ranks, group, 1, &i, world), members[i]);
        if (members[i] == rank) mine = i;
    }
    EQUAL(ASK(MPI_Group_rank, group), mine);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

/* Checks that the peers are `members`, by collective and by message, and frees the communicator. */
static inline void check_peers(MPI_Comm comm, const int *members, int count) {
    int got[MAX_RANKS];
    MPI_Request sends[MAX_RANKS];
    MPI_Group group = MPI_GROUP_NULL;
    (ASK(MPI_Comm_test_inter, comm) ? MPI_Comm_remote_group : MPI_Comm_group)(comm, &group);
    check_group(group, members, count);
    MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, comm);
    for (int i = 0; i < count; i++) {
        EQUAL(got[i], members[i]);
        MPI_Isend(&rank, 1, MPI_INT, i, 0, comm, &sends[i]);
    }
    for (int i = 0; i < count; i++) {
        MPI_Status status;
        MPI_Recv(got, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &status);
        EQUAL(got[0], members[status.MPI_SOURCE]);
    }
    for (int i = 0; i < count; i++) wait_for(&sends[i]);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

/* Lists the ranks of the world from `first` on, `step` apart, and returns how many there are. */
static inline int every(int step, int first, int *members) {
    int count = 0;
    for (int who = first; who >= 0 && who < size; who += step) members[count++] = who;
    return count;
}

#endif
