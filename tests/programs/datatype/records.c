/* Structs with padding: long arrays of them, absolute addresses, partial messages, and packing. */
#include "check.h"
#include <stddef.h>

struct record {
    char letter;
    double weight;
    short codes[3];
};
enum { RECORDS = 20000, PACKED = 1 + 8 + 6, PADDING = 0x77 };
static struct record out[RECORDS], in[RECORDS], wanted[RECORDS];

static void write_records(struct record *records, int seed) {
    memset(records, PADDING, sizeof out);
    for (int i = 0; i < RECORDS; i++) {
        records[i].letter = (char)(i + seed);
        records[i].weight = i * 0.5 + seed;
        for (int k = 0; k < 3; k++) records[i].codes[k] = (short)(i + k - seed);
    }
}

static MPI_Datatype record_at(MPI_Aint base) {
    MPI_Datatype type;
    MPI_Aint places[] = {base, MPI_Aint_add(base, offsetof(struct record, weight)),
                         base + offsetof(struct record, codes)};
    MPI_Type_create_struct(3, (int[]){1, 1, 3}, places, (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &type);
    return committed(type);
}

static void check_arrival(void) {
    EQUAL(memcmp(in, wanted, sizeof in), 0);
    memset(in, PADDING, sizeof in);
}

static void packing(MPI_Datatype type) {
    count_t space, position = 0, used;
    C(MPI_Pack_size)(RECORDS, type, WORLD, &space);
    char *packed = zeroed(space, 1);
    C(MPI_Pack)(out, 7, type, packed, space, &position, WORLD);
    C(MPI_Pack)(out + 7, RECORDS - 7, type, packed, space, &position, WORLD);
    MPI_Sendrecv(packed, position, MPI_PACKED, next, 0, in, RECORDS, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    check_arrival();
    MPI_Sendrecv(out, RECORDS, type, next, 0, packed, space, MPI_PACKED, previous, 0, WORLD, MPI_STATUS_IGNORE);
    used = position, position = 0;
    C(MPI_Unpack)(packed, used, &position, in, RECORDS, type, WORLD);
    EQUAL(position, used);
    check_arrival();
    free(packed);
}

/* The message ends in the second record, after its weight. */
static void partial(MPI_Datatype type) {
    MPI_Status status;
    count_t elements;
    char packed[2 * PACKED];
    MPI_Pack(wanted, 2, type, packed, sizeof packed, (int[]){0}, WORLD);
    MPI_Sendrecv(packed, PACKED + 9, MPI_PACKED, next, 0, in, 2, type, previous, 0, WORLD, &status);
    EQUAL(ASK(MPI_Get_count, &status, type), MPI_UNDEFINED);
    C(MPI_Get_elements)(&status, type, &elements);
    EQUAL(elements, 7);
    CHECK(in[1].weight == 0.5 + (previous + size - 1) % size);
    EQUAL(in[1].codes[0], PADDING * 0x101);
}

int main(void) {
    MPI_Aint lower, extent, address;
    start();
    write_records(out, rank);
    write_records(wanted, previous);
    memset(in, PADDING, sizeof in);
    MPI_Datatype type = record_at(0);
    MPI_Type_get_extent(type, &lower, &extent);
    CHECK(lower == 0 && extent == sizeof(struct record) && ASK(MPI_Type_size, type) == PACKED);

    MPI_Get_address(out, &address);
    MPI_Datatype absolute = record_at(address);
    MPI_Sendrecv(MPI_BOTTOM, RECORDS, absolute, next, 0, in, RECORDS, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    check_arrival();
    packing(type);
    partial(type);
    MPI_Type_free(&type);
    MPI_Type_free(&absolute);
    return finish();
}
