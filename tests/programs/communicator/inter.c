/* Intercommunicators between the even and the odd ranks. */
#include "members.h"

int main(void) {
    MPI_Comm half, inter, comm;
    MPI_Group remote, first;
    MPI_Request request;
    int others[MAX_RANKS], members[MAX_RANKS];
    start();
    int side = rank % 2, count = every(2, !side, others);
    MPI_Comm_split(WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !side, 11, &inter);
    CHECK(ASK(MPI_Comm_remote_size, inter) == count && ASK(MPI_Comm_rank, inter) == rank / 2);
    check_group(group_of(inter), members, every(2, side, members));

    MPI_Comm_dup(inter, &comm);
    EQUAL(ASK(MPI_Comm_compare, inter, comm), MPI_CONGRUENT);
    check_peers(comm, others, count);
    MPI_Comm_idup(inter, &comm, &request);
    wait_for(&request);
    check_peers(comm, others, count);

    MPI_Intercomm_merge(inter, !side, &comm);
    int odd = every(2, 1, members);
    check_peers(comm, members, odd + every(2, 0, members + odd));

    /* A colour that only one side has gives no communicator. */
    MPI_Comm_split(inter, rank / 2, 0, &comm);
    (rank ^ 1) < size ? check_peers(comm, (int[]){rank ^ 1}, 1) : CHECK(comm == MPI_COMM_NULL);

    MPI_Group local = group_of(half);
    MPI_Group_incl(local, 1, (int[]){0}, &first);
    MPI_Comm_create(inter, first, &comm);
    rank < 2 ? check_peers(comm, (int[]){!side}, 1) : CHECK(comm == MPI_COMM_NULL);

    MPI_Comm_remote_group(inter, &remote);
    MPI_Intercomm_create_from_groups(local, 0, remote, 0, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    check_peers(comm, others, count);

    MPI_Comm_free(&half);
    check_peers(inter, others, count);
    return finish();
}
