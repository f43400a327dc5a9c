/* One rank works in a session while the others wait for it outside MPI. Its operations outlast their coming. */
#include "session.h"
#include <fcntl.h>

static char out[MIB], in[MIB];

int main(int argc, char **argv) {
    MPI_Session own, common;
    MPI_Comm alone = MPI_COMM_NULL;
    MPI_Request requests[3];
    MPI_Status status;
    CHECK(argc == 2 && chdir(argv[1]) == 0);
    int is_first = open("first", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0;
    if (is_first) {
        count_members(alone = open_session(&own, "mpi://SELF"));
        fill(out, MIB, 1);
        for (int tag = 0; tag < 2; tag++) MPI_Issend(out, MIB, MPI_BYTE, 0, tag, alone, &requests[tag]);
        MPI_Isend(out, 8, MPI_BYTE, 0, 2, alone, &requests[2]);
        CHECK(creat("ready", 0600) >= 0);
    }
    while (access("ready", F_OK) != 0) usleep(10000);

    MPI_Comm all = open_session(&common, "mpi://WORLD");
    rank = ASK(MPI_Comm_rank, all);
    if (is_first) {
        MPI_Cancel(&requests[0]);
        MPI_Wait(&requests[0], &status);
        CHECK(ASK(MPI_Test_cancelled, &status));
        for (int tag = 1; tag < 3; tag++) {
            MPI_Recv(in, MIB, MPI_BYTE, 0, MPI_ANY_TAG, alone, &status);
            CHECK(status.MPI_TAG == tag && is_filled(in, ASK(MPI_Get_count, &status, MPI_BYTE), 1));
            wait_for(&requests[tag]);
        }
        close_session(&own, alone);
    }
    close_session(&common, all);
    start();
    count_members(WORLD);
    return finish();
}
