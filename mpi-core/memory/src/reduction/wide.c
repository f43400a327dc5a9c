/* Arithmetic on the floating-point formats that Rust lacks. Operands may be unaligned, and may be the result. */
#include <float.h>
#include <stddef.h>
#include <string.h>

_Static_assert(sizeof(long double) == 16, "long double must take 16 bytes");

#if LDBL_MANT_DIG == 113
typedef long double quadruple;
#else
typedef __float128 quadruple;
#endif
typedef long double extended;

/* Only the bytes that hold the value are stored, so that padding stays defined. */
#define extended_BYTES (LDBL_MANT_DIG == 64 ? 10 : 16)
#define quadruple_BYTES 16

#define STORE(type, to, value)                                                                                         \
    do {                                                                                                               \
        type stored = (value);                                                                                         \
        memset(to, 0, sizeof(type));                                                                                   \
        memcpy(to, &stored, type##_BYTES);                                                                             \
    } while (0)

#define KERNEL(name, type, parts, tail, body)                                                                          \
    void keel_##name##_##type(const char *left, const char *right, char *out, size_t count) {                          \
        const size_t size = (parts) * sizeof(type) + (tail);                                                           \
        for (; count > 0; count--, left += size, right += size, out += size) {                                         \
            type a[parts], b[parts];                                                                                   \
            memcpy(a, left, sizeof a);                                                                                 \
            memcpy(b, right, sizeof b);                                                                                \
            body;                                                                                                      \
        }                                                                                                              \
    }

#define COMPLEX(type, real, imaginary)                                                                                 \
    STORE(type, out, real);                                                                                            \
    STORE(type, out + sizeof(type), imaginary)

#define KERNELS(type)                                                                                                  \
    KERNEL(sum, type, 1, 0, STORE(type, out, *a + *b))                                                                 \
    KERNEL(product, type, 1, 0, STORE(type, out, a[0] * b[0]))                                                         \
    KERNEL(min, type, 1, 0, STORE(type, out, *a < *b ? *a : *b))                                                       \
    KERNEL(max, type, 1, 0, STORE(type, out, *a > *b ? *a : *b))                                                       \
    KERNEL(complex_sum, type, 2, 0, COMPLEX(type, a[0] + b[0], a[1] + b[1]))                                           \
    KERNEL(complex_product, type, 2, 0, COMPLEX(type, a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]))

KERNELS(extended)
KERNELS(quadruple)

static void keep_pair(const char *left, const char *right, char *out, int left_wins, int tied) {
    int first, second;
    memcpy(&first, left + sizeof(extended), sizeof first);
    memcpy(&second, right + sizeof(extended), sizeof second);
    memmove(out, left_wins || (tied && first < second) ? left : right, sizeof(extended) + sizeof(int));
}

KERNEL(minloc, extended, 1, sizeof(int), keep_pair(left, right, out, *a < *b, *a == *b))
KERNEL(maxloc, extended, 1, sizeof(int), keep_pair(left, right, out, *a > *b, *a == *b))

void keel_extended_to_quadruple(char *value) {
    extended from;
    memcpy(&from, value, sizeof from);
    STORE(quadruple, value, from);
}

void keel_quadruple_to_extended(char *value) {
    quadruple from;
    memcpy(&from, value, sizeof from);
    STORE(extended, value, (extended)from);
}
