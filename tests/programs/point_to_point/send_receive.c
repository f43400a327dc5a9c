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

int main(void) {
    static const int counts[] = {0, 10, 11, 1024, 1025, 16384, 16385, MOST};
    start();
    for (int i = 0; i < LENGTH(counts); i++)
        for (int way = 0; way < 16; way++) shift(way % 4, counts[i], 1 + way / 4 % 2, 1 + way / 8);
    return finish();
}
