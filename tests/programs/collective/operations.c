/* Every predefined operation on every type: C's own arithmetic where it is defined, and MPI_ERR_OP where it is not. */
#include "check.h"
#include <complex.h>

enum { N = 67 }; /* Whole vectors of any width, and a tail. */
enum { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC, OPS };
static const MPI_Op OP[OPS] = {MPI_SUM,  MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,   MPI_LOR,
                               MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR, MPI_MINLOC, MPI_MAXLOC};
enum { ARITHMETIC = 3 << SUM, ORDER = 3 << MIN, LOGIC = 7 << LAND, BITS = 7 << BAND, LOCATION = 3 << MINLOC };

/* From -3 to 3, so that results are exact in every type and in every order. */
static int small(int who, int index) { return pattern(index, who) % 7 - 3; }

#define COMBINE_NUMBERS(a, b) (op == SUM ? a + b : a * b)
#define COMBINE_ORDERED(a, b) (op == MIN ? (a < b ? a : b) : op == MAX ? (a > b ? a : b) : COMBINE_NUMBERS(a, b))
#define COMBINE_BITS(a, b) (op == BAND ? a & b : op == BOR ? a | b : op == BXOR ? a ^ b : COMBINE_ORDERED(a, b))
#define COMBINE_INTEGERS(a, b) (op == LAND ? a && b : op == LOR ? a || b : op == LXOR ? !a != !b : COMBINE_BITS(a, b))
#define COMBINE_PAIRS(a, b) ((a.value == b.value ? a.index < b.index : (a.value < b.value) == (op == MINLOC)) ? a : b)
#define SAME(a, b) (a == b)
#define SAME_PAIR(a, b) (a.value == b.value && a.index == b.index)

#define CHECKER(name, type, make, combine, same)                                                                       \
    static type make_##name(int who, int i) { return make; }                                                           \
    static void name(MPI_Datatype datatype, int op) {                                                                  \
        type mine[N], local[N], all[N];                                                                                \
        for (int i = 0; i < N; i++) mine[i] = make_##name(rank, i), local[i] = make_##name(rank + 1, i);               \
        EQUAL(C(MPI_Reduce_local)(mine, local, N, datatype, OP[op]), MPI_SUCCESS);                                     \
        EQUAL(C(MPI_Allreduce)(mine, all, N, datatype, OP[op], WORLD), MPI_SUCCESS);                                   \
        for (int i = 0; i < N; i++) {                                                                                  \
            type other = make_##name(rank + 1, i), wanted = combine(mine[i], other);                                   \
            CHECK(same(local[i], wanted));                                                                             \
            wanted = make_##name(0, i);                                                                                \
            for (int who = 1; who < size; who++) other = make_##name(who, i), wanted = combine(wanted, other);         \
            CHECK(same(all[i], wanted));                                                                               \
        }                                                                                                              \
    }
#define INTEGER(name, type) CHECKER(name, type, (type)small(who, i), COMBINE_INTEGERS, SAME)
#define REAL(name, type) CHECKER(name, type, (type)small(who, i) / 2, COMBINE_ORDERED, SAME)
#define COMPLEX(name, type) CHECKER(name, type, small(who, i) + small(who, i + N) * I, COMBINE_NUMBERS, SAME)
#define PAIR(name, first, second)                                                                                      \
    typedef struct {                                                                                                   \
        first value;                                                                                                   \
        second index;                                                                                                  \
    } name##_pair;                                                                                                     \
    CHECKER(name, name##_pair, ((name##_pair){small(who, i), small(who, i + N)}), COMBINE_PAIRS, SAME_PAIR)

/* These are the types that GCC and Clang have for IEEE binary128. */
#ifdef __x86_64__
typedef __float128 quad;
typedef _Complex float __attribute__((mode(TC))) quad_complex;
#else
typedef long double quad;
typedef long double complex quad_complex;
#endif

/* clang-format off */
INTEGER(i8, int8_t) INTEGER(i16, int16_t) INTEGER(i32, int32_t) INTEGER(i64, int64_t) INTEGER(i128, __int128)
INTEGER(u8, uint8_t) INTEGER(u16, uint16_t) INTEGER(u32, uint32_t) INTEGER(u64, uint64_t)
REAL(f32, float) REAL(f64, double) REAL(extended, long double) REAL(f128, quad)
COMPLEX(c32, float complex) COMPLEX(c64, double complex) COMPLEX(c_extended, long double complex)
COMPLEX(c128, quad_complex)
CHECKER(boolean, uint8_t, small(who, i) > 0, COMBINE_INTEGERS, SAME)
PAIR(float_int, float, int) PAIR(double_int, double, int) PAIR(long_int, long, int) PAIR(short_int, short, int)
PAIR(extended_int, long double, int) PAIR(ints, int, int) PAIR(floats, float, float) PAIR(doubles, double, double)
#ifdef __FLT16_MAX__
REAL(f16, _Float16)
#endif

enum { FLOATING = ARITHMETIC | ORDER, FORTRAN = FLOATING | BITS, INTEGRAL = FORTRAN | LOGIC };
#define ROW(type, checker, ops) {#type, type, checker, ops}
static const struct {
    const char *name;
    MPI_Datatype type;
    void (*check)(MPI_Datatype, int);
    int ops;
} TYPES[] = {
    ROW(MPI_SIGNED_CHAR, i8, INTEGRAL), ROW(MPI_UNSIGNED_CHAR, u8, INTEGRAL), ROW(MPI_SHORT, i16, INTEGRAL),
    ROW(MPI_UNSIGNED_SHORT, u16, INTEGRAL), ROW(MPI_INT, i32, INTEGRAL), ROW(MPI_UNSIGNED, u32, INTEGRAL),
    ROW(MPI_LONG, i64, INTEGRAL), ROW(MPI_UNSIGNED_LONG, u64, INTEGRAL), ROW(MPI_LONG_LONG, i64, INTEGRAL),
    ROW(MPI_LONG_LONG_INT, i64, INTEGRAL), ROW(MPI_UNSIGNED_LONG_LONG, u64, INTEGRAL), ROW(MPI_INT8_T, i8, INTEGRAL),
    ROW(MPI_INT16_T, i16, INTEGRAL), ROW(MPI_INT32_T, i32, INTEGRAL), ROW(MPI_INT64_T, i64, INTEGRAL),
    ROW(MPI_UINT8_T, u8, INTEGRAL), ROW(MPI_UINT16_T, u16, INTEGRAL), ROW(MPI_UINT32_T, u32, INTEGRAL),
    ROW(MPI_UINT64_T, u64, INTEGRAL), ROW(MPI_AINT, i64, FORTRAN), ROW(MPI_COUNT, i64, FORTRAN),
    ROW(MPI_OFFSET, i64, FORTRAN), ROW(MPI_INTEGER, i32, FORTRAN), ROW(MPI_INTEGER1, i8, FORTRAN),
    ROW(MPI_INTEGER2, i16, FORTRAN), ROW(MPI_INTEGER4, i32, FORTRAN), ROW(MPI_INTEGER8, i64, FORTRAN),
    ROW(MPI_INTEGER16, i128, FORTRAN), ROW(MPI_BYTE, u8, BITS),
    ROW(MPI_FLOAT, f32, FLOATING), ROW(MPI_DOUBLE, f64, FLOATING), ROW(MPI_LONG_DOUBLE, extended, FLOATING),
    ROW(MPI_REAL, f32, FLOATING), ROW(MPI_DOUBLE_PRECISION, f64, FLOATING), ROW(MPI_REAL4, f32, FLOATING),
    ROW(MPI_REAL8, f64, FLOATING), ROW(MPI_REAL16, f128, FLOATING),
#ifdef __FLT16_MAX__
    ROW(MPI_REAL2, f16, FLOATING),
#endif
    ROW(MPI_C_COMPLEX, c32, ARITHMETIC), ROW(MPI_C_FLOAT_COMPLEX, c32, ARITHMETIC),
    ROW(MPI_C_DOUBLE_COMPLEX, c64, ARITHMETIC), ROW(MPI_C_LONG_DOUBLE_COMPLEX, c_extended, ARITHMETIC),
    ROW(MPI_CXX_FLOAT_COMPLEX, c32, ARITHMETIC), ROW(MPI_CXX_DOUBLE_COMPLEX, c64, ARITHMETIC),
    ROW(MPI_CXX_LONG_DOUBLE_COMPLEX, c_extended, ARITHMETIC), ROW(MPI_COMPLEX, c32, ARITHMETIC),
    ROW(MPI_DOUBLE_COMPLEX, c64, ARITHMETIC), ROW(MPI_COMPLEX8, c32, ARITHMETIC), ROW(MPI_COMPLEX16, c64, ARITHMETIC),
    ROW(MPI_COMPLEX32, c128, ARITHMETIC),
    ROW(MPI_C_BOOL, boolean, LOGIC), ROW(MPI_CXX_BOOL, boolean, LOGIC), ROW(MPI_LOGICAL, i32, LOGIC),
    ROW(MPI_LOGICAL1, i8, LOGIC), ROW(MPI_LOGICAL2, i16, LOGIC), ROW(MPI_LOGICAL4, i32, LOGIC),
    ROW(MPI_LOGICAL8, i64, LOGIC), ROW(MPI_LOGICAL16, i128, LOGIC),
    ROW(MPI_FLOAT_INT, float_int, LOCATION), ROW(MPI_DOUBLE_INT, double_int, LOCATION),
    ROW(MPI_LONG_INT, long_int, LOCATION), ROW(MPI_SHORT_INT, short_int, LOCATION),
    ROW(MPI_LONG_DOUBLE_INT, extended_int, LOCATION), ROW(MPI_2INT, ints, LOCATION), ROW(MPI_2INTEGER, ints, LOCATION),
    ROW(MPI_2REAL, floats, LOCATION), ROW(MPI_2DOUBLE_PRECISION, doubles, LOCATION),
};
/* clang-format on */

/* Libraries commonly allow more than the standard does, but these have no meaning. */
static int is_meaningless(int op, int ops) {
    if (ops == LOCATION || 1 << op & LOCATION) return 1;
    return (ops == FLOATING && 1 << op & BITS) || ops == ARITHMETIC;
}

int main(void) {
    start();
    return_errors();
    for (int row = 0; row < LENGTH(TYPES); row++)
        for (int op = 0; op < OPS; op++) {
            quad_complex a = 0, b = 0;
            CONTEXT("Operation %d on %s.", op, TYPES[row].name);
            if (TYPES[row].ops & 1 << op)
                TYPES[row].check(TYPES[row].type, op);
            else if (is_meaningless(op, TYPES[row].ops))
                FAILS(MPI_Allreduce(&a, &b, 1, TYPES[row].type, OP[op], WORLD), MPI_ERR_OP);
        }

    /* Sums that a double cannot hold. */
    long double extended_sum = rank ? 0x1p-60L : 1;
    quad quad_sum = rank ? 0x1p-100 : 1;
    MPI_Allreduce(MPI_IN_PLACE, &extended_sum, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &quad_sum, 1, MPI_REAL16, MPI_SUM, WORLD);
    if (has_long_doubles()) CHECK(extended_sum - 1 == (size - 1) * 0x1p-60L);
    CHECK(quad_sum - 1 == (size - 1) * 0x1p-100);
    return finish();
}
