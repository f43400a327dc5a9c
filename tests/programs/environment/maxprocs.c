/* The argument is the number of ranks that run this program with it. */
#include "check.h"

static void check_maxprocs(MPI_Info info, const char *wanted) {
    char text[16] = "";
    CHECK(ASK(MPI_Info_get_string, info, "maxprocs", &(int){sizeof text}, text) && !strcmp(text, wanted));
}

int main(int argc, char **argv) {
    MPI_Info early;
    MPI_Info_create_env(argc, argv, &early);
    check_maxprocs(early, argv[1]);
    MPI_Info_free(&early);
    start();
    check_maxprocs(MPI_INFO_ENV, argv[1]);
    return finish();
}
