/* What differs in the ABIs of MPICH and Open MPI, for a program that is built with their headers. */
#include "check.h"

int MPIX_Query_cuda_support(void);
int MPIX_Comm_agree(MPI_Comm comm, int *flag);
int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *shrunk);

static void special_ranks(void) {
    MPI_Status status;
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, MPI_ANY_TAG, WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    MPI_Request none = MPI_REQUEST_NULL;
    MPI_Wait(&none, &status);
    CHECK(status.MPI_SOURCE == MPI_ANY_SOURCE && status.MPI_TAG == MPI_ANY_TAG);

    /* No other negative number may turn into a special one. */
    for (int wrong = -5; wrong < 0; wrong++) {
        if (wrong != MPI_PROC_NULL) FAILS(MPI_Send(NULL, 0, MPI_INT, wrong, 0, WORLD), MPI_ERR_RANK);
        if (wrong != MPI_ANY_TAG) FAILS(MPI_Recv(NULL, 0, MPI_INT, 0, wrong, WORLD, &status), MPI_ERR_TAG);
    }
    MPI_Group group;
    MPI_Comm_group(WORLD, &group);
    EQUAL(ASK(MPI_Group_translate_ranks, group, 1, (int[]){MPI_PROC_NULL}, group), MPI_PROC_NULL);
    MPI_Group_free(&group);
    FAILS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
}

static void fortran(void) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(copy)) == copy && MPI_Comm_f2c(MPI_Comm_c2f(WORLD)) == WORLD);
    CHECK(MPI_Type_f2c(MPI_Type_c2f(MPI_2INT)) == MPI_2INT && MPI_File_f2c(0) == MPI_FILE_NULL);
#ifdef OPEN_MPI
    CHECK(MPI_Comm_c2f(copy) > 0 && MPI_Comm_c2f(copy) < 1000);
#endif
    MPI_Comm_free(&copy);

    /* CP2K uses a file's as the number of a unit. */
    MPI_File file;
    MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_Fint unit = MPI_File_c2f(file);
    CHECK(unit > 0 && unit < 1000 && MPI_File_f2c(unit) == file && MPI_File_c2f(file) == unit);
    MPI_File_close(&file);

    MPI_Status status = {.MPI_TAG = 7}, back;
    MPI_Fint array[sizeof status / sizeof(MPI_Fint)];
    MPI_Count count;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_x(&status, MPI_BYTE, 5LL << 32);
    MPI_Status_c2f(&status, array), MPI_Status_f2c(array, &back);
    MPI_Get_elements_x(&back, MPI_BYTE, &count);
    CHECK(back.MPI_TAG == 7 && count == 5LL << 32 && ASK(MPI_Test_cancelled, &back));
}

#ifdef MPI_UB
static void removed_calls(void) {
    MPI_Datatype marked, twice;
    MPI_Aint lower, upper, extent;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-8, 0, 20}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    MPI_Type_hvector(2, 1, 100, marked, &twice);
    MPI_Type_lb(twice, &lower), MPI_Type_ub(twice, &upper), MPI_Type_extent(marked, &extent);
    CHECK(lower == -8 && upper == 120 && extent == 28 && ASK(MPI_Type_size, twice) == 2 * sizeof(int));

    MPI_Datatype parts[3];
    MPI_Type_get_contents(marked, 4, 3, 3, (int[4]){0}, (MPI_Aint[3]){0}, parts);
    CHECK(parts[0] == MPI_LB && parts[2] == MPI_UB);
    FAILS(MPI_Type_free(parts), MPI_ERR_TYPE);
    MPI_Type_free(&marked), MPI_Type_free(&twice);

    /* A marker sets the bound in a file's representation too, even if data lies beyond it. */
    MPI_Datatype inner[] = {MPI_INT, MPI_INT, MPI_UB};
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 8, 4}, inner, &marked);
    MPI_File file;
    char name[] = "/tmp/keel-marked-XXXXXX";
    close(mkstemp(name));
    MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
    EQUAL(MPI_File_get_type_extent(file, marked, &extent), MPI_SUCCESS);
    EQUAL(extent, 4);
    MPI_File_close(&file), MPI_Type_free(&marked);

    MPI_Errhandler handler;
    MPI_Errhandler_get(WORLD, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
}
#endif

int main(void) {
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    start();
    CHECK(ASK(MPI_Get_library_version, version) > 0 && strstr(version, "Keel MPI") && size > 1);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    special_ranks();
    fortran();
#ifdef MPI_UB
    removed_calls();
#endif

    /* A wild handle is never followed, and one of another type is not mistaken. */
    FAILS(MPI_Barrier((MPI_Comm)0x12340), MPI_ERR_COMM);
    FAILS(MPI_Barrier((MPI_Comm)MPI_BYTE), MPI_ERR_COMM);
    FAILS(MPI_Type_size((MPI_Datatype)0x12349, &(int){0}), MPI_ERR_TYPE);
    FAILS(MPI_Type_size((MPI_Datatype)MPI_SUM, &(int){0}), MPI_ERR_TYPE);

    MPI_Comm shrunk;
    int flag = rank ? 6 : 3;
    CHECK(MPIX_Comm_agree(WORLD, &flag) == MPI_SUCCESS && flag == 2 && !MPIX_Query_cuda_support());
    CHECK(MPIX_Comm_shrink(WORLD, &shrunk) == MPI_SUCCESS && ASK(MPI_Comm_rank, shrunk) == rank);
    MPI_Comm_free(&shrunk);
    return finish();
}
