/* The arithmetic of atomic operations. */
#include "double.h"

size_t element_size(ptl_datatype_t datatype) {
    static const size_t sizes[] = {
        [PTL_INT8_T] = 1,   [PTL_UINT8_T] = 1, [PTL_INT16_T] = 2, [PTL_UINT16_T] = 2, [PTL_INT32_T] = 4,
        [PTL_UINT32_T] = 4, [PTL_FLOAT] = 4,   [PTL_INT64_T] = 8, [PTL_UINT64_T] = 8, [PTL_DOUBLE] = 8};
    return datatype <= PTL_DOUBLE ? sizes[datatype] : 0;
}

/* Defines the new value of one element. Sums and products are taken in `wide`, in which integers wrap around. */
// clang-format off
#define DEFINE(name, type, wide, bits)                                                                                 \
    static void name(const struct packet *request, char *target, const char *source) {                                 \
        type old, given, operand, result;                                                                              \
        memcpy(&old, target, sizeof old);                                                                              \
        memcpy(&given, source, sizeof old);                                                                            \
        memcpy(&operand, &request->operand, sizeof old);                                                               \
        switch (request->op) {                                                                                         \
        case PTL_MIN: result = given < old ? given : old; break;                                                       \
        case PTL_MAX: result = given > old ? given : old; break;                                                       \
        case PTL_SUM: result = (wide)old + (wide)given; break;                                                         \
        case PTL_PROD: result = (wide)old * (wide)given; break;                                                        \
        case PTL_LOR: result = old || given; break;                                                                    \
        case PTL_LAND: result = old && given; break;                                                                   \
        case PTL_LXOR: result = !old != !given; break;                                                                 \
        case PTL_BOR: result = (bits)old | (bits)given; break;                                                         \
        case PTL_BAND: result = (bits)old & (bits)given; break;                                                        \
        case PTL_BXOR: result = (bits)old ^ (bits)given; break;                                                        \
        case PTL_CSWAP: result = operand == old ? given : old; break;                                                  \
        case PTL_CSWAP_NE: result = operand != old ? given : old; break;                                               \
        case PTL_CSWAP_LE: result = operand <= old ? given : old; break;                                               \
        case PTL_CSWAP_LT: result = operand < old ? given : old; break;                                                \
        case PTL_CSWAP_GE: result = operand >= old ? given : old; break;                                               \
        case PTL_CSWAP_GT: result = operand > old ? given : old; break;                                                \
        case PTL_MSWAP: result = ((bits)given & (bits)operand) | ((bits)old & ~(bits)operand); break;                  \
        default: result = given;                                                                                       \
        }                                                                                                              \
        memcpy(target, &result, sizeof old);                                                                           \
    }
// clang-format on

DEFINE(combine_i8, int8_t, uint64_t, uint64_t)
DEFINE(combine_u8, uint8_t, uint64_t, uint64_t)
DEFINE(combine_i16, int16_t, uint64_t, uint64_t)
DEFINE(combine_u16, uint16_t, uint64_t, uint64_t)
DEFINE(combine_i32, int32_t, uint64_t, uint64_t)
DEFINE(combine_u32, uint32_t, uint64_t, uint64_t)
DEFINE(combine_i64, int64_t, uint64_t, uint64_t)
DEFINE(combine_u64, uint64_t, uint64_t, uint64_t)
DEFINE(combine_f32, float, float, uint64_t)
DEFINE(combine_f64, double, double, uint64_t)

void combine(const struct packet *request, char *target, const char *source, size_t length) {
    static void (*const by_datatype[])(const struct packet *, char *, const char *) = {
        combine_i8,  combine_u8,  combine_i16, combine_u16, combine_i32,
        combine_u32, combine_f32, combine_i64, combine_u64, combine_f64};
    size_t size = element_size(request->datatype);
    for (size_t done = 0; size > 0 && done + size <= length; done += size)
        by_datatype[request->datatype](request, target + done, source + done);
}
