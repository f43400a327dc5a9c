/* One message of more than 2 GiB, whose count does not fit an int. */
#include "check.h"
#include <sys/mman.h>

enum { PIECE = 3 * MIB, PIECES = 700 };

/* The same memory over and over, but for the last piece, which lies above 2 GiB. So the test needs little memory. */
static char *map_pieces(void) {
    int file = memfd_create("pieces", 0);
    CHECK(file >= 0 && ftruncate(file, PIECE) == 0);
    char *start = mmap(NULL, (size_t)PIECES * PIECE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    for (size_t i = 0; i < PIECES - 1; i++)
        CHECK(mmap(start + i * PIECE, PIECE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) != MAP_FAILED);
    return start;
}

int main(void) {
    start();
    MPI_Count bytes = (MPI_Count)PIECES * PIECE - 1, count;
    char *data = map_pieces(), *last = data + (size_t)(PIECES - 1) * PIECE;
    if (rank == 0) {
        fill(data, PIECE, 1);
        fill(last, PIECE, 2);
        MPI_Send_c(data, bytes, MPI_BYTE, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Status status;
        MPI_Recv_c(data, bytes + 1, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &count);
        EQUAL(count, bytes);
        EQUAL(ASK(MPI_Get_count, &status, MPI_BYTE), MPI_UNDEFINED);
        CHECK(is_filled(data, PIECE, 1) && is_filled(last, PIECE - 1, 2) && last[PIECE - 1] == 0);
    }
    return finish();
}
