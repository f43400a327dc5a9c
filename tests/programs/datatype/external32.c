/* The portable representation, byte for byte. */
#include "check.h"
#include <complex.h>
#include <wchar.h>

/* Packs a value, compares it with its bytes in the standard, and unpacks it again. */
#define ROUND_TRIP(c_type, datatype, number, text)                                                                     \
    do {                                                                                                               \
        c_type value = number, back = 0;                                                                               \
        round_trip(&value, &back, datatype, text, sizeof text - 1);                                                    \
        CHECK(back == value);                                                                                          \
    } while (0)

static void round_trip(const void *value, void *back, MPI_Datatype type, const char *wanted, int bytes) {
    char packed[64], name[MPI_MAX_OBJECT_NAME];
    bytes_t length, position = 1;
    ASK(MPI_Type_get_name, type, name);
    CONTEXT("%s", name);
    C(MPI_Pack_external_size)("external32", 1, type, &length);
    EQUAL(length, bytes);
    C(MPI_Pack_external)("external32", value, 1, type, packed, sizeof packed, &position);
    EQUAL(position, 1 + bytes);
    EQUAL(memcmp(packed + 1, wanted, bytes), 0);
    position = 0;
    C(MPI_Unpack_external)("external32", wanted, bytes, &position, back, 1, type);
    EQUAL(position, bytes);
}

int main(void) {
    start();
    ROUND_TRIP(char, MPI_CHAR, 'k', "k");
    ROUND_TRIP(_Bool, MPI_C_BOOL, 1, "\1");
    ROUND_TRIP(wchar_t, MPI_WCHAR, 0x20ac, "\x20\xac");
    ROUND_TRIP(short, MPI_SHORT, -2, "\xff\xfe");
    ROUND_TRIP(int, MPI_INT, 0x01020304, "\1\2\3\4");
    ROUND_TRIP(long, MPI_LONG, -3, "\xff\xff\xff\xfd");
    ROUND_TRIP(unsigned long, MPI_UNSIGNED_LONG, 0xfffffffd, "\xff\xff\xff\xfd");
    ROUND_TRIP(long long, MPI_LONG_LONG, 0x0102030405060708, "\1\2\3\4\5\6\7\10");
    ROUND_TRIP(MPI_Aint, MPI_AINT, 5, "\0\0\0\0\0\0\0\5");
    ROUND_TRIP(float, MPI_FLOAT, 1.5, "\x3f\xc0\0\0");
    ROUND_TRIP(double, MPI_DOUBLE, -2, "\xc0\0\0\0\0\0\0\0");
    ROUND_TRIP(long double, MPI_LONG_DOUBLE, 1.5L, "\x3f\xff\x80\0\0\0\0\0\0\0\0\0\0\0\0\0");
    if (has_long_doubles())
        ROUND_TRIP(long double, MPI_LONG_DOUBLE, 1.5L + 0x1p-63L, "\x3f\xff\x80\0\0\0\0\0\0\2\0\0\0\0\0\0");
    ROUND_TRIP(float complex, MPI_C_FLOAT_COMPLEX, 1 + 2 * I, "\x3f\x80\0\0\x40\0\0\0");

    MPI_Datatype strided;
    long spread[] = {1, 2, 3}, back[] = {0, 9, 0};
    MPI_Type_vector(2, 1, 2, MPI_LONG, &strided);
    round_trip(spread, back, committed(strided), "\0\0\0\1\0\0\0\3", 8);
    CHECK(back[0] == 1 && back[1] == 9 && back[2] == 3);
    MPI_Type_free(&strided);
    return finish();
}
