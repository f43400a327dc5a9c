/* After the last session only the slots stay, with a context, a stream and a pinned block; and no more for a second. */
#include "gpu.h"

int main(void) {
    use_device(0);
    double *data = on_device(MIB, 0);
    long own = steer("double_live", 0);
    for (int round = 0; round < 2; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Allreduce(MPI_IN_PLACE, data, MIB / 8, MPI_INT64_T, MPI_SUM, comm);
        MPI_Comm_free(&comm), MPI_Group_free(&group), MPI_Session_finalize(&session);
        EQUAL(steer("double_live", 0), own + 4);
    }
}
