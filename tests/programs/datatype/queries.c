/* Types that are looked up, empty types, and types too large for an int. */
#include "check.h"

int main(void) {
    MPI_Datatype type;
    MPI_Count bytes, lower, extent;
    MPI_Status status;
    int integers, addresses, types;
    start();
    MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &type);
    EQUAL(ASK(MPI_Type_size, type), 8);
    MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &type);
    CHECK(type == MPI_DOUBLE_INT && ASK(MPI_Type_size, type) == 12);
    EQUAL(ASK(MPI_Type_get_envelope, type, &integers, &addresses, &types), MPI_COMBINER_NAMED);
    MPI_Type_create_f90_integer(9, &type);
    EQUAL(ASK(MPI_Type_size, type), 4);
    MPI_Type_create_f90_complex(6, MPI_UNDEFINED, &type);
    EQUAL(ASK(MPI_Type_size, type), 8);
    MPI_Type_create_f90_real(15, 300, &type);
    EQUAL(ASK(MPI_Type_get_envelope, type, &integers, &addresses, &types), MPI_COMBINER_F90_REAL);
    double sum = 1.5;
    MPI_Reduce_local((double[]){2}, &sum, 1, type, MPI_SUM);
    CHECK(sum == 3.5);

    MPI_Type_vector(0, 3, 5, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(NULL, 4, type, next, 0, NULL, 4, type, previous, 0, WORLD, &status);
    EQUAL(ASK(MPI_Get_count, &status, type), 0);
    MPI_Type_free(&type);

    MPI_Type_vector_c(3LL << 31, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Type_size_c(type, &bytes);
    MPI_Type_get_extent_x(type, &lower, &extent);
    CHECK(bytes == 3LL << 33 && lower == 0 && extent == 2 * bytes - 4);
    EQUAL(ASK(MPI_Type_size, type), MPI_UNDEFINED);
    MPI_Status_set_elements_c(&status, type, 3LL << 32);
    EQUAL(ASK(MPI_Get_count, &status, type), 2);
    MPI_Type_free(&type);
    return finish();
}
