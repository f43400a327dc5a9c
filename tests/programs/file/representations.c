/* external32 and a user's representation: the bytes in the file, and the extents of types there. */
#include "file.h"

static bytes_t extent_in(MPI_File file, MPI_Datatype type) {
    bytes_t extent = -1;
    OK(C(MPI_File_get_type_extent)(file, type, &extent));
    MPI_Type_free(&type);
    return extent;
}

/* A long has 4 bytes. Displacements that count longs scale with that, and those that count bytes do not. */
static void extents(MPI_File file) {
    MPI_Datatype type;
    int cyclic = MPI_DISTRIBUTE_CYCLIC;
    C(MPI_Type_vector)(3, 2, 5, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 48);
    C(MPI_Type_create_hvector)(3, 2, 40, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 88);
    C(MPI_Type_indexed)(2, (count_t[]){1, 2}, (count_t[]){1, 7}, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 32);
    C(MPI_Type_create_hindexed_block)(2, 3, (bytes_t[]){0, 33}, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 45);
    C(MPI_Type_create_struct)(2, (count_t[]){1, 1}, (bytes_t[]){0, 8}, (MPI_Datatype[]){MPI_DOUBLE, MPI_CHAR}, &type);
    EQUAL(extent_in(file, type), 9);
    C(MPI_Type_create_subarray)
    (2, (count_t[]){5, 6}, (count_t[]){2, 2}, (count_t[]){1, 1}, MPI_ORDER_C, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 120);
    C(MPI_Type_create_darray)(2, 1, 1, (count_t[]){9}, &cyclic, (int[]){2}, (int[]){2}, MPI_ORDER_C, MPI_LONG, &type);
    EQUAL(extent_in(file, type), 36);
    EQUAL(extent_in(file, spaced(2, MPI_LONG, 50)), 50);
}

/* The ranks write three longs each in turn, which take `width` bytes in the file, the lowest last. */
static void round_trip(MPI_File file, const char *datarep, int width) {
    MPI_Datatype turns, memory = spaced(1, MPI_LONG, 2 * sizeof(long));
    MPI_Status status;
    MPI_Request request;
    long out[6] = {rank, 0, size + rank, 0, 2 * size + rank}, in[5] = {-1, -1, -1, -1, -1};
    OK(MPI_File_set_size(file, 0));
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, MPI_LONG, &turns);
    view(file, 0, MPI_LONG, turns, datarep);
    OK(MPI_File_write_all(file, out, 3, memory, &status));
    EQUAL(ASK(MPI_Get_count, &status, MPI_LONG), 3);
    EQUAL(OFFSET(MPI_File_get_position, file), 3);
    char *all = contents(file, "data", 3 * size * width);
    for (int i = 0; i < 3 * size * width; i++) EQUAL(all[i], i % width == width - 1 ? i / width : 0);
    // The file ends within the second value, and the type is gone before the conversion.
    MPI_Type_free(&memory);
    memory = spaced(2, MPI_LONG, 2 * sizeof(long));
    OK(MPI_File_iread_at_all(file, 0, in, 2, memory, &request));
    MPI_Type_free(&memory);
    OK(MPI_Wait(&request, &status));
    EQUAL(ASK(MPI_Get_count, &status, MPI_LONG), 3);
    for (int i = 0; i < 5; i++) EQUAL(in[i], i < 3 ? i * size + rank : -1);
    free(all);
}

static int narrow(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = *(int *)state;
    return type == MPI_LONG ? MPI_SUCCESS : MPI_ERR_TYPE;
}

/* The types that reach these hold longs that are evenly spaced. */
static long *element(void *memory, MPI_Datatype type, MPI_Offset index) {
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return (long *)memory + index * extent / ASK(MPI_Type_size, type);
}

static int load(void *memory, MPI_Datatype type, count_t count, void *stored, MPI_Offset position, void *state) {
    for (int i = 0; i < count; i++)
        *element(memory, type, position + i) = ((char *)stored)[(i + 1) * *(int *)state - 1];
    return MPI_SUCCESS;
}

static int store(void *memory, MPI_Datatype type, count_t count, void *stored, MPI_Offset position, void *state) {
    memset(stored, 0, count * *(int *)state);
    for (int i = 0; i < count; i++) {
        if (*element(memory, type, position + i) > 127) return MPI_ERR_OTHER;
        ((char *)stored)[(i + 1) * *(int *)state - 1] = *element(memory, type, position + i);
    }
    return MPI_SUCCESS;
}

int main(void) {
    int width = 3;
    long huge = 1L << 40;
    start();
    enter_folder();
    MPI_File file = open_file("data", NEW);
    OK(C(MPI_Register_datarep)("narrow", load, store, narrow, &width));
    FAILS(C(MPI_Register_datarep)("narrow", load, store, narrow, &width), MPI_ERR_DUP_DATAREP);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "wide", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "narrow", MPI_INFO_NULL), MPI_ERR_CONVERSION);
    round_trip(file, "narrow", width);
    FAILS(MPI_File_write(file, &huge, 1, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
    round_trip(file, "external32", 4);
    FAILS(MPI_File_write(file, &huge, 1, MPI_LONG, MPI_STATUS_IGNORE), MPI_ERR_CONVERSION);
    extents(file);
    OK(MPI_File_close(&file));
    return leave_folder();
}
