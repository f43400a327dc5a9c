/* Every way to make an intracommunicator. */
#include "members.h"

static int members[MAX_RANKS];
static MPI_Comm comm;

static void duplicates(void) {
    MPI_Comm pending[4];
    MPI_Request requests[4];
    int count = every(1, 0, members);
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &comm);
    EQUAL(ASK(MPI_Comm_compare, WORLD, comm), MPI_CONGRUENT);
    EQUAL(ASK(MPI_Comm_compare, comm, comm), MPI_IDENT);

    /* The ranks start on two parents in different orders, and rank 0 starts only when another has. */
    if (rank == 0 && size > 1) MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 4; i++) {
        int slot = i ^ rank % 2;
        if (slot % 2)
            MPI_Comm_idup(WORLD, &pending[slot], &requests[slot]);
        else
            MPI_Comm_idup_with_info(comm, MPI_INFO_NULL, &pending[slot], &requests[slot]);
    }
    if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 4; i++) check_peers(pending[i], members, count);
    check_peers(comm, members, count);
}

static void splits(void) {
    MPI_Comm_split(WORLD, rank % 3, 0, &comm);
    check_peers(comm, members, every(3, rank % 3, members));
    MPI_Comm_split(WORLD, 7, -rank, &comm);
    EQUAL(ASK(MPI_Comm_compare, WORLD, comm), size > 1 ? MPI_SIMILAR : MPI_CONGRUENT);
    check_peers(comm, members, every(-1, size - 1, members));
    MPI_Comm_split(WORLD, rank ? 0 : MPI_UNDEFINED, 0, &comm);
    rank ? check_peers(comm, members, every(1, 1, members)) : CHECK(comm == MPI_COMM_NULL);
    MPI_Comm_split_type(WORLD, MPI_UNDEFINED, 0, MPI_INFO_NULL, &comm);
    CHECK(comm == MPI_COMM_NULL);
}

static void from_groups(void) {
    MPI_Group world = group_of(WORLD), group;
    int count = every(2, rank % 2, members);
    MPI_Group_incl(world, count, members, &group);
    MPI_Comm_create(WORLD, group, &comm);
    check_peers(comm, members, count);
    MPI_Comm_create(WORLD, MPI_GROUP_EMPTY, &comm);
    CHECK(comm == MPI_COMM_NULL);
    /* The odd ranks do this more often, so the even ones cannot be taking part. */
    for (int round = 0; round <= rank % 2; round++) {
        MPI_Comm_create_group(WORLD, group, 5, &comm);
        check_peers(comm, members, count);
        MPI_Errhandler handler;
        MPI_Comm_create_from_group(group, "org.example.half", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
        MPI_Comm_get_errhandler(comm, &handler);
        CHECK(handler == MPI_ERRORS_RETURN);
        check_peers(comm, members, count);
    }
    MPI_Group_free(&group);
    MPI_Group_free(&world);
}

int main(void) {
    start();
    /* The ranks have made different numbers of communicators before. */
    MPI_Comm own[MAX_RANKS];
    for (int i = 0; i < rank; i++) MPI_Comm_dup(MPI_COMM_SELF, &own[i]);
    duplicates();
    splits();
    from_groups();
    for (int i = 0; i < rank; i++) check_peers(own[i], &rank, 1);
    return finish();
}
