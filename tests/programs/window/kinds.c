/* The types of Fortran's kinds are predefined, so the calls that take one element take them, and no derived type. */
#include "flavor.h"

int main(void) {
    struct {
        int64_t integer;
        double real;
    } * base;
    int64_t wide = (int64_t)1 << 50, zero = 0, old_integer = -1;
    double half = 0.5, old_real = -1;
    MPI_Datatype integer, real, copy;
    MPI_Win win;
    start();
    MPI_Type_create_f90_integer(17, &integer);
    MPI_Type_create_f90_real(12, MPI_UNDEFINED, &real);
    MPI_Type_contiguous(1, MPI_INT64_T, &copy);
    MPI_Type_commit(&copy);
    make_window(sizeof *base, 8, &base, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    base->integer = 0, base->real = 2;
    MPI_Win_fence(0, win);
    EQUAL(MPI_Compare_and_swap(&wide, &zero, &old_integer, integer, next, 0, win), MPI_SUCCESS);
    EQUAL(MPI_Fetch_and_op(&half, &old_real, real, next, 1, MPI_SUM, win), MPI_SUCCESS);
    FAILS(MPI_Compare_and_swap(&half, &half, &old_real, real, next, 1, win), MPI_ERR_TYPE);
    FAILS(MPI_Fetch_and_op(&wide, &old_integer, copy, next, 0, MPI_SUM, win), MPI_ERR_TYPE);
    MPI_Win_fence(0, win);
    CHECK(old_integer == 0 && old_real == 2 && base->integer == wide && base->real == 2.5);
    MPI_Type_free(&copy);
    MPI_Win_free(&win);
    return finish();
}
