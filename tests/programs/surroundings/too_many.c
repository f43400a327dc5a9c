/* One object more than the documented limit is refused, and the job goes on. */
#include "check.h"

enum { LIMIT = 4194240 };

int main(void) {
    MPI_Info *infos = zeroed(LIMIT, sizeof *infos), extra;
    start();
    return_errors();
    for (int i = 0; i < LIMIT; i++) EQUAL(MPI_Info_create(&infos[i]), MPI_SUCCESS);
    FAILS(MPI_Info_create(&extra), MPI_ERR_NO_MEM);
    MPI_Info_free(&infos[0]);
    EQUAL(MPI_Info_create(&extra), MPI_SUCCESS);
    free(infos);
    return finish();
}
