/* Short messages that two ranks trade one for one also go in a line that they pass back and forth. Runs of those change
 * their partner, their pattern and their calls at random, and longer messages break in. All must come whole and in
 * order. */
#include "check.h"

enum { RUNS = 600, MOST = 700 };
enum { IN_TURN, AT_ONCE, POLLED, TWO_FOR_ONE, PATTERNS };
static int sent[4], received[4];

static void send_to(int peer, int bytes) {
    char data[MOST];
    fill(data, bytes, sent[peer]);
    MPI_Send(data, bytes, MPI_BYTE, peer, sent[peer]++ % 1000, WORLD);
}

static void receive_from(int peer, int bytes, int polls) {
    char data[MOST];
    MPI_Status status;
    MPI_Request request;
    if (!polls) MPI_Recv(data, MOST, MPI_BYTE, peer, MPI_ANY_TAG, WORLD, &status);
    if (polls) MPI_Irecv(data, MOST, MPI_BYTE, peer, MPI_ANY_TAG, WORLD, &request);
    for (int is_over = !polls; !is_over;) MPI_Test(&request, &is_over, &status);
    EQUAL(status.MPI_TAG, received[peer] % 1000);
    EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), bytes);
    CHECK(is_filled(data, bytes, received[peer]++));
}

int main(void) {
    uint64_t state = 1;
    start();
    CHECK(size == 2 || size == 4);
    for (int run = 0; run < RUNS; run++) {
        int peer = rank ^ (1 + draw_from(&state, size - 1)), way = draw_from(&state, PATTERNS);
        int serves = (rank < peer) == draw_from(&state, 2), strokes = draw_from(&state, size == 2 ? 400 : 10);
        for (int stroke = 0; stroke < strokes; stroke++) {
            int bytes = draw_from(&state, draw_from(&state, 30) ? (run % 2 ? 41 : 110) : MOST),
                is_first = serves || way == AT_ONCE;
            CONTEXT("run %d, pattern %d, stroke %d", run, way, stroke);
            if (is_first) send_to(peer, bytes);
            if (way == TWO_FOR_ONE && stroke % 5 == 0) serves ? send_to(peer, 1) : receive_from(peer, bytes, 0);
            receive_from(peer, way == TWO_FOR_ONE && stroke % 5 == 0 && !serves ? 1 : bytes, way == POLLED);
            if (!is_first) send_to(peer, bytes);
        }
    }
    return finish();
}
