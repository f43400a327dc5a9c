/* Only its local leader needs the remote group of an intercommunicator. */
#include "session.h"

int main(void) {
    MPI_Group world, sides[2];
    MPI_Comm inter;
    start();
    MPI_Comm_group(WORLD, &world);
    for (int side = 0; side < 2; side++) MPI_Group_range_incl(world, 1, (int[][3]){{side, size - 1, 2}}, &sides[side]);
    MPI_Group remote = rank < 2 ? sides[1 - rank] : MPI_GROUP_NULL;
    EQUAL(MPI_Intercomm_create_from_groups(sides[rank % 2], 0, remote, rank < 2 ? 0 : -7, "leaders", MPI_INFO_NULL,
                                           MPI_ERRORS_RETURN, &inter),
          MPI_SUCCESS);
    int one = 1, others = 0;
    MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
    EQUAL(others, ASK(MPI_Group_size, sides[1 - rank % 2]));
    MPI_Comm_free(&inter);
    MPI_Group_free(&sides[0]), MPI_Group_free(&sides[1]), MPI_Group_free(&world);
    return finish();
}
