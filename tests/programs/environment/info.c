/* Info objects, and hints on a communicator. */
#include "check.h"

int main(void) {
    MPI_Info info, copy;
    MPI_Comm comm;
    char text[MPI_MAX_INFO_VAL] = "untouched";
    int length = 0;
    start();
    return_errors();
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "red");
    MPI_Info_set(info, "shape", "round");
    MPI_Info_set(info, "colour", "yellow");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "colour");
    FAILS(MPI_Info_delete(info, "colour"), MPI_ERR_INFO_NOKEY);
    CHECK(ASK(MPI_Info_get_nkeys, info) == 1 && ASK(MPI_Info_get_nkeys, copy) == 2);

    CHECK(!ASK(MPI_Info_get_string, info, "colour", &length, text));
    CHECK(ASK(MPI_Info_get_string, copy, "colour", &length, text) && length == 7 && !strcmp(text, "untouched"));
    length = 4;
    CHECK(ASK(MPI_Info_get_string, copy, "colour", &length, text) && length == 7 && !strcmp(text, "yel"));
    CHECK(ASK(MPI_Info_get, copy, "colour", 4, text) && !strcmp(text, "yell"));
    CHECK(ASK(MPI_Info_get_valuelen, copy, "shape", &length) && length == 5);
    MPI_Info_get_nthkey(info, 0, text);
    CHECK(!strcmp(text, "shape"));
    FAILS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
    memset(text, 'k', sizeof text - 1);
    FAILS(MPI_Info_set(info, text, "long key"), MPI_ERR_INFO_KEY);
    MPI_Info_free(&copy);

    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);
    MPI_Comm_get_info(comm, &info);
    CHECK(ASK(MPI_Info_get, info, "mpi_assert_no_any_tag", 9, text) && !strcmp(text, "true"));
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);
    return finish();
}
