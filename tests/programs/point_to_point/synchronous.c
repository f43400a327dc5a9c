/* A blocking synchronous send ends only once it is matched, however its message is found; and a long one to oneself. */
#include "check.h"

enum { RECEIVE, POSTED, PROBED, MATCHED, TRUNCATED, WAYS, MOST = 300 * KIB };
static unsigned char out[MOST], in[3 * MOST];

static void receive(MPI_Comm comm, int way, int bytes) {
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    if (way == PROBED || way == MATCHED) {
        MPI_Probe(0, way, comm, &status);
        EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
        /* The sender would say so if it had got through. */
        for (int i = 0, found; i < 50; i++) {
            MPI_Iprobe(0, WAYS, comm, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
        }
    }
    if (way == RECEIVE || way == PROBED) MPI_Recv(in, bytes, MPI_BYTE, MPI_ANY_SOURCE, way, comm, &status);
    if (way == POSTED) MPI_Irecv(in, bytes, MPI_BYTE, 0, way, comm, &request), wait_for(&request);
    if (way == MATCHED) MPI_Mprobe(0, way, comm, &message, &status), MPI_Mrecv(in, bytes, MPI_BYTE, &message, &status);
    if (way == TRUNCATED && bytes > 0)
        FAILS(MPI_Recv(in, --bytes, MPI_BYTE, 0, way, comm, &status), MPI_ERR_TRUNCATE);
    else if (way == TRUNCATED)
        MPI_Recv(in, 0, MPI_BYTE, 0, way, comm, &status);
    CHECK(is_filled(in, bytes, way));
    MPI_Recv(NULL, 0, MPI_BYTE, 0, WAYS, comm, &status);
}

static void to_oneself(void) {
    MPI_Datatype thirds;
    MPI_Type_vector(MOST, 1, 3, MPI_BYTE, &thirds);
    MPI_Type_commit(&thirds);
    fill(out, MOST, 1);
    MPI_Sendrecv(out, MOST, MPI_BYTE, rank, 0, in, 1, thirds, rank, 0, WORLD, MPI_STATUS_IGNORE);
    memset(out, 0, MOST);
    MPI_Sendrecv(in, 1, thirds, rank, 0, out, MOST, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(is_filled(out, MOST, 1));
    memset(in, 0, MOST);
    FAILS(MPI_Sendrecv(out, MOST, MPI_BYTE, rank, 0, in, MOST / 2, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE),
          MPI_ERR_TRUNCATE);
    CHECK(is_filled(in, MOST / 2, 1) && in[MOST / 2] == 0);
    MPI_Type_free(&thirds);
}

int main(void) {
    static const int sizes[] = {0, 8, 41, 5000, 64 * KIB, 64 * KIB + 1};
    start();
    return_errors();
    for (int i = 0; i < LENGTH(sizes); i++)
        for (int way = 0; way < WAYS; way++) {
            /* The message may come before the receiver knows the members. */
            MPI_Comm backwards;
            MPI_Comm_split(WORLD, 0, -rank, &backwards);
            CONTEXT("%d bytes, way %d", sizes[i], way);
            if (rank == size - 1) {
                fill(out, sizes[i], way);
                EQUAL(MPI_Ssend(out, sizes[i], MPI_BYTE, size - 1, way, backwards), MPI_SUCCESS);
                MPI_Send(NULL, 0, MPI_BYTE, size - 1, WAYS, backwards);
            }
            if (rank == 0) receive(backwards, way, sizes[i]);
            MPI_Comm_free(&backwards);
        }
    to_oneself();
    return finish();
}
