/* 20,000 live communicators cost little each, and objects that are made and freed cost nothing. */
#include "resident.h"

enum { LIVE = 20000, CYCLES = 10000 };

static void cycle(void) {
    MPI_Comm comm;
    MPI_Group group;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_group(comm, &group);
    MPI_Type_vector(3, 1, 2, MPI_INT, &type);
    MPI_Ibarrier(comm, &request);
    wait_for(&request);
    MPI_Type_free(&type);
    MPI_Group_free(&group);
    MPI_Comm_free(&comm);
}

static void check_growth(long before, long allowed) {
    long growth = resident_bytes() - before;
    CONTEXT("Memory grew by %ld KiB.", growth / KIB);
    CHECK(growth < allowed);
}

int main(void) {
    static MPI_Comm comms[LIVE];
    start();
    for (int i = 0; i < CYCLES / 2; i++) cycle();
    long before = resident_bytes();
    for (int i = 0; i < CYCLES; i++) cycle();
    check_growth(before, CYCLES * 64);

    for (int i = 0; i < LIVE; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < LIVE; i++) {
        int sum;
        MPI_Allreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comms[i]);
        EQUAL(sum, i * size);
    }
    check_growth(before, LIVE * 2 * KIB);
    for (int i = 0; i < LIVE; i++) MPI_Comm_free(&comms[i]);
    return finish();
}
