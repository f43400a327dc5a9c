/* The halves of a job meet by a published port. */
#include "family.h"

static void refuse_mistakes(MPI_Comm half) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter = WORLD;
    MPI_Info info;
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    FAILS(MPI_Comm_connect("elsewhere:1", MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    CHECK(inter == MPI_COMM_NULL);
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", "0.01");
    FAILS(MPI_Comm_connect(port, info, 0, half, &inter), MPI_ERR_PORT);
    MPI_Info_free(&info);
    EQUAL(MPI_Close_port(port), MPI_SUCCESS);
    FAILS(MPI_Close_port(port), MPI_ERR_PORT);
    FAILS(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    FAILS(MPI_Lookup_name("nobody's", MPI_INFO_NULL, port), MPI_ERR_NAME);
    FAILS(MPI_Unpublish_name("nobody's", MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    FAILS(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
}

int main(void) {
    start();
    return_errors();
    char port[MPI_MAX_PORT_NAME] = "", service[40];
    int number = getpid(), serves = rank % 2 == 0;
    MPI_Comm half, inter;
    MPI_Bcast(&number, 1, MPI_INT, 0, WORLD);
    sprintf(service, "a service of %d", number);
    MPI_Comm_split(WORLD, serves, 0, &half);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        EQUAL(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        FAILS(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
    }
    MPI_Barrier(WORLD);
    if (rank == 1) EQUAL(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    for (int round = 0; round < 2; round++) {
        EQUAL((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &inter), MPI_SUCCESS);
        exercise(inter);
        MPI_Comm_disconnect(&inter);
    }
    if (rank == 0) EQUAL(MPI_Unpublish_name(service, MPI_INFO_NULL, port) + MPI_Close_port(port), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    FAILS(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_ERR_NAME);
    refuse_mistakes(half);
    MPI_Comm_free(&half);
    return finish();
}
