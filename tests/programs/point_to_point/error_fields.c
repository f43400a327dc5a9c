/* MPI_Waitall reports success in its statuses, and under Open MPI's ABI so do the other calls with an array of them. */
#include "check.h"

int main(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int got[1], indices[2], done, which;
    start();
    enum { WAITALL, TESTALL, WAITSOME, TESTSOME, WAITANY, UNSET = 12345 };
    for (int call = WAITALL; call <= WAITANY; call++) {
        MPI_Irecv(got, 1, MPI_INT, rank, 0, WORLD, &requests[0]);
        MPI_Issend(&call, 1, MPI_INT, rank, 0, WORLD, &requests[1]);
        for (int i = 0; i < 2; i++) {
            statuses[i].MPI_ERROR = UNSET;
            for (done = 0; !done;) MPI_Request_get_status(requests[i], &done, MPI_STATUS_IGNORE);
        }
        if (call == WAITALL) MPI_Waitall(2, requests, statuses);
        if (call == TESTALL) MPI_Testall(2, requests, &done, statuses);
        if (call == WAITSOME) MPI_Waitsome(2, requests, &done, indices, statuses);
        if (call == TESTSOME) MPI_Testsome(2, requests, &done, indices, statuses);
        for (int i = 0; i < 2 && call == WAITANY; i++) MPI_Waitany(2, requests, &which, &statuses[i]);
#ifdef OPEN_MPI
        int is_set = call != WAITANY;
#else
        int is_set = call == WAITALL;
#endif
        for (int i = 0; i < 2; i++) EQUAL(statuses[i].MPI_ERROR, is_set ? MPI_SUCCESS : UNSET);
    }
    return finish();
}
