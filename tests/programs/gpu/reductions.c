/* Under KEEL_GPU_DIRECT, a GPU computes long reductions, and gets the bits that the host does. */
#include "gpu.h"

enum { BYTES = 256 * KIB };

/* Any bits but those of a NaN or an infinity, whose results may be any NaN. `top` is the size of one float. */
static char *values(int bytes, int seed, int top) {
    char *host = zeroed(bytes, 1);
    fill(host, bytes, seed);
    for (int i = 0; i < bytes; i += 64) memset(host + i, 0, pattern(i, seed) % 3 ? 0 : 16);
    for (int i = top - 1; top && i < bytes; i += top) host[i] &= ~(host[i] & 0x40 ? 0x38 : 0);
    return host;
}

static char *uploaded(const char *host, int bytes) {
    char *device = on_device(bytes, 0);
    copy(device, host, bytes);
    return device;
}

static void is_alike(char *device, const char *host, int bytes) {
    char *got = zeroed(bytes, 1);
    copy(got, device, bytes);
    CHECK(!memcmp(got, host, bytes));
    free(got);
}

static void every_kernel(void) {
    const MPI_Op all[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_BAND,
                          MPI_BOR, MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR};
    const struct {
        MPI_Datatype type;
        int operations, top;
    } types[] = {{MPI_INT8_T, 4, 0},
                 {MPI_UINT8_T, 4, 0},
                 {MPI_INT16_T, 4, 0},
                 {MPI_UINT16_T, 4, 0},
                 {MPI_INT, 10, 0},
                 {MPI_UNSIGNED, 4, 0},
                 {MPI_INT64_T, 10, 0},
                 {MPI_UINT64_T, 4, 0},
                 {MPI_REAL2, 4, 2},
                 {MPIX_BFLOAT16, 4, 2},
                 {MPI_FLOAT, 4, 4},
                 {MPI_DOUBLE, 4, 8},
                 {MPI_C_FLOAT_COMPLEX, 2, 4},
                 {MPI_C_DOUBLE_COMPLEX, 2, 8}};
    for (int t = 0; t < LENGTH(types); t++)
        for (int o = 0; o < types[t].operations; o++) {
            CONTEXT("type %d, operation %d", t, o);
            int count = BYTES / ASK(MPI_Type_size, types[t].type);
            char *left = values(BYTES, 1, types[t].top), *right = values(BYTES, 2, types[t].top);
            char *in = uploaded(left, BYTES), *inout = uploaded(right, BYTES);
            long before = steer("double_launches", 0);
            MPI_Reduce_local(left, right, count, types[t].type, all[o]);
            MPI_Reduce_local(in, inout, count, types[t].type, all[o]);
            EQUAL(steer("double_launches", 0), before + is_double());
            is_alike(inout, right, BYTES);
            free(left), free(right), release(in), release(inout);
        }
}

static void reduce_as(int call, const void *in, void *out, int count, MPI_Datatype type) {
    if (call == 0) MPI_Allreduce(in, out, count, type, MPI_SUM, WORLD);
    if (call == 1) MPI_Allreduce(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD);
    if (call == 2) MPI_Reduce(in, out, count, type, MPI_SUM, size - 1, WORLD);
    if (call == 3) MPI_Reduce_scatter_block(in, out, count / size, type, MPI_SUM, WORLD);
    if (call == 4) MPI_Scan(in, out, count, type, MPI_SUM, WORLD);
    if (call == 5) MPI_Exscan(MPI_IN_PLACE, out, count, type, MPI_SUM, WORLD);
}

/* The buffers begin at an offset, and those of one rank may be on the host. */
static void every_collective(MPI_Datatype type, int offset, int is_on_host) {
    int count = 140 * KIB * size / ASK(MPI_Type_size, type), bytes = 300 * KIB * size;
    for (int call = 0; call < 6; call++) {
        CONTEXT("call %d, offset %d", call, offset);
        char *in = values(bytes, rank, 1), *out = values(bytes, 9 + rank, 1);
        char *device_in = uploaded(in, bytes), *device_out = uploaded(out, bytes), *again = values(bytes, 9 + rank, 1);
        reduce_as(call, in + offset, out + offset, count, type);
        reduce_as(call, (is_on_host ? in : device_in) + offset, (is_on_host ? again : device_out) + offset, count,
                  type);
        is_alike(is_on_host ? again : device_out, out, bytes);
        free(in), free(out), free(again), release(device_in), release(device_out);
    }
}

int main(void) {
    start();
    use_device(rank % 2);
    long own = steer("double_live", 0);
    if (size == 1) {
        every_kernel();
    } else {
        MPI_Datatype spaced;
        MPI_Type_create_resized(MPI_DOUBLE, 0, 16, &spaced);
        every_collective(MPI_DOUBLE, 0, 0);
        every_collective(committed(spaced), 0, 0);
        EQUAL(steer("double_launches", 0) > 0, is_double());
        EQUAL(steer("double_host_bytes", 0), 0);
        every_collective(MPI_FLOAT, 1, 0);
        every_collective(MPI_DOUBLE, 0, rank == 1);
        MPI_Type_free(&spaced);
    }
    int status = finish();
    EQUAL(steer("double_live", 0), own);
    return status;
}
