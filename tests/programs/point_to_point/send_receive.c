/* The four send-receive calls round a ring, with contiguous and strided data on either side. */
#include "check.h"

enum { MOST = 1 << 18 };
static int out[2 * MOST], in[2 * MOST];

static void shift(int form, int count, int out_stride, int in_stride) {
    MPI_Datatype sent, received;
    MPI_Request request;
    MPI_Status status;
    CONTEXT("form %d, %d ints, strides %d and %d", form, count, out_stride, in_stride);
    MPI_Type_vector(count, 1, out_stride, MPI_INT, &sent);
    MPI_Type_vector(count, 1, in_stride, MPI_INT, &received);
    MPI_Type_commit(&sent);
    MPI_Type_commit(&received);
    for (int i = 0; i < 2 * count; i++) in[i] = -1;
    for (int i = 0; i < count; i++) out[i * out_stride] = in[i * in_stride] = i * size + rank;

    if (form == 0) C(MPI_Sendrecv)(out, 1, sent, next, 3, in, 1, received, previous, 3, WORLD, &status);
    if (form == 1) C(MPI_Sendrecv_replace)(in, 1, received, next, 3, MPI_ANY_SOURCE, 3, WORLD, &status);
    if (form == 2) C(MPI_Isendrecv)(out, 1, sent, next, 3, in, 1, received, previous, 3, WORLD, &request);
    if (form == 3) C(MPI_Isendrecv_replace)(in, 1, received, next, 3, previous, 3, WORLD, &request);
    /* An operation keeps its types alive. */
    MPI_Type_free(&sent);
    MPI_Type_free(&received);
    if (form >= 2) MPI_Wait(&request, &status);

    EQUAL(status.MPI_SOURCE, previous);
    EQUAL(ASK(MPI_Get_count, &status, MPI_INT), count);
    for (int i = 0; i < 2 * count; i++)
        EQUAL(in[i], i % in_stride == 0 && i / in_stride < count ? i / in_stride * size + previous : -1);
}

/* A send-receive with oneself passes neither an older message nor an older receive. */
static void in_order_with_oneself(void) {
    int values[] = {1, 2, 3, 4}, got[] = {0, 0, 0, 0};
    MPI_Request requests[2];
    MPI_Status status;
    MPI_Isend(&values[0], 1, MPI_INT, rank, 5, WORLD, &requests[0]);
    MPI_Isend(&values[1], 1, MPI_INT, rank, 6, WORLD, &requests[1]);
    MPI_Sendrecv(&values[2], 1, MPI_INT, rank, 5, &got[0], 1, MPI_INT, rank, 5, WORLD, &status);
    MPI_Recv(&got[2], 1, MPI_INT, rank, 5, WORLD, &status);
    wait_for(&requests[0]);
    MPI_Irecv(&got[3], 1, MPI_INT, rank, 7, WORLD, &requests[0]);
    MPI_Sendrecv(&values[3], 1, MPI_INT, rank, 7, &got[1], 1, MPI_INT, rank, MPI_ANY_TAG, WORLD, &status);
    EQUAL(status.MPI_TAG, 6);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < LENGTH(values); i++) EQUAL(got[i], values[i]);
}

int main(void) {
    static const int counts[] = {0, 10, 11, 1024, 1025, 16384, 16385, MOST};
    start();
    for (int i = 0; i < LENGTH(counts); i++)
        for (int way = 0; way < 16; way++) shift(way % 4, counts[i], 1 + way / 4 % 2, 1 + way / 8);
    in_order_with_oneself();
    return finish();
}
