/* Memory is attached and detached while a window lives, and an access that misses it is refused. */
#include "check.h"

int main(void) {
    start();
    enum { LONG = 100 * KIB };
    static char blocks[3][LONG], out[LONG], in[LONG];
    static long counter;
    MPI_Aint own[3], theirs[3];
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    int *flavor;
    CHECK(ASK(MPI_Win_get_attr, win, MPI_WIN_CREATE_FLAVOR, &flavor) && *flavor == MPI_WIN_FLAVOR_DYNAMIC);
    EQUAL(MPI_Win_attach(win, blocks[0], LONG) + MPI_Win_attach(win, blocks[2], LONG), MPI_SUCCESS);
    EQUAL(MPI_Win_attach(win, &counter, sizeof counter), MPI_SUCCESS);
    FAILS(MPI_Win_attach(win, blocks[1], LONG + 1), MPI_ERR_RMA_ATTACH);
    FAILS(MPI_Win_detach(win, blocks[1]), MPI_ERR_BASE);
    MPI_Get_address(blocks[0], &own[0]), MPI_Get_address(blocks[1], &own[1]), MPI_Get_address(&counter, &own[2]);
    MPI_Sendrecv(own, 3, MPI_AINT, previous, 0, theirs, 3, MPI_AINT, next, 0, WORLD, MPI_STATUS_IGNORE);

    MPI_Datatype outer;
    long seven = 7, old = -1;
    MPI_Type_vector(2, LONG / 2, 2 * LONG, MPI_BYTE, &outer);
    MPI_Type_commit(&outer);
    fill(out, LONG, rank);
    MPI_Win_lock_all(0, win);
    MPI_Put(out, LONG, MPI_BYTE, next, theirs[0], 1, outer, win);
    MPI_Fetch_and_op(&seven, &old, MPI_LONG, next, theirs[2], MPI_SUM, win);
    EQUAL(MPI_Win_flush(next, win), MPI_SUCCESS);
    MPI_Get(in, LONG, MPI_BYTE, next, theirs[0], 1, outer, win);
    EQUAL(MPI_Win_flush_local(next, win), MPI_SUCCESS);
    CHECK(old == 0 && is_filled(in, LONG, rank));

    for (int bytes = 2; bytes <= LONG; bytes *= LONG / 2) {
        MPI_Put(out, bytes, MPI_BYTE, next, theirs[1] - 1, bytes, MPI_BYTE, win);
        FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE);
        MPI_Get(in, bytes, MPI_BYTE, next, theirs[1], bytes, MPI_BYTE, win);
        FAILS(MPI_Win_flush_all(win), MPI_ERR_RMA_RANGE);
        MPI_Get_accumulate(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, next, theirs[1], bytes, MPI_BYTE, MPI_BXOR, win);
        FAILS(MPI_Win_flush(next, win), MPI_ERR_RMA_RANGE);
        if (bytes == LONG) break;
    }
    EQUAL(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK(counter == 7 && is_filled(blocks[0], LONG / 2, previous) && !blocks[0][LONG - 1] && !blocks[1][0]);

    MPI_Win_detach(win, &counter);
    MPI_Win_fence(0, win);
    MPI_Accumulate(&seven, 1, MPI_LONG, next, theirs[2], 1, MPI_LONG, MPI_SUM, win);
    FAILS(MPI_Win_fence(0, win), MPI_ERR_RMA_RANGE);
    EQUAL(counter, 7);
    MPI_Type_free(&outer);
    EQUAL(MPI_Win_free(&win), MPI_SUCCESS);
    return finish();
}
