/* Each constructor against a type map written out by hand: its bounds, what it sends and receives, and its decoding. */
#include "check.h"

enum { SPAN = 256, ORIGIN = 64, INT = sizeof(int) };
#define LIST(type, ...) ((type[]){__VA_ARGS__})
#define COUNTS(...) LIST(count_t, __VA_ARGS__)
#define BYTES(...) LIST(bytes_t, __VA_ARGS__)
/* A list and its length. */
#define INTS(...) LIST(int, __VA_ARGS__), LENGTH(LIST(int, __VA_ARGS__))

/* Bounds and places count in ints. */
static void check_map(MPI_Datatype type, int lower, int extent, const int *places, int n) {
    bytes_t got_lower, got_extent;
    count_t bytes;
    int least = SPAN, most = -SPAN, spread[SPAN], flat[SPAN], back[SPAN] = {0};
    for (int i = 0; i < n; i++)
        least = places[i] < least ? places[i] : least, most = places[i] > most ? places[i] : most;
    C(MPI_Type_size)(type, &bytes);
    EQUAL(bytes, n * INT);
    C(MPI_Type_get_extent)(type, &got_lower, &got_extent);
    EQUAL(got_lower, lower * INT);
    EQUAL(got_extent, extent * INT);
    C(MPI_Type_get_true_extent)(type, &got_lower, &got_extent);
    EQUAL(got_lower, least * INT);
    EQUAL(got_extent, (most + 1 - least) * INT);

    MPI_Type_commit(&type);
    for (int i = 0; i < SPAN; i++) spread[i] = 1000 + i;
    MPI_Sendrecv(spread + ORIGIN, 2, type, next, 0, flat, SPAN, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(flat, 2 * n, MPI_INT, next, 0, back + ORIGIN, 2, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2 * n; i++) {
        int place = ORIGIN + i / n * extent + places[i % n];
        EQUAL(flat[i], 1000 + place);
        EQUAL(back[place], 1000 + place);
        back[place] = 0;
    }
    for (int i = 0; i < SPAN; i++) EQUAL(back[i], 0);
}

/* Checks the integers, large counts and addresses that the type decodes to, in that order, and frees it. */
static void check_decoding(MPI_Datatype type, int combiner, const int *arguments, int n) {
    int integers[32], got;
    MPI_Aint addresses[32];
    MPI_Count large[32];
    MPI_Datatype types[32];
    count_t n_integers, n_addresses, n_large = 0, n_types;
#ifdef LARGE
    MPI_Type_get_envelope_c(type, &n_integers, &n_addresses, &n_large, &n_types, &got);
    MPI_Type_get_contents_c(type, n_integers, n_addresses, n_large, n_types, integers, addresses, large, types);
#else
    MPI_Type_get_envelope(type, &n_integers, &n_addresses, &n_types, &got);
    MPI_Type_get_contents(type, n_integers, n_addresses, n_types, integers, addresses, types);
#endif
    EQUAL(got, combiner);
    EQUAL(n_integers + n_large + n_addresses, n);
    for (int i = 0; i < n_integers; i++) EQUAL(integers[i], *arguments++);
    for (int i = 0; i < n_large; i++) EQUAL(large[i], *arguments++);
    for (int i = 0; i < n_addresses; i++) EQUAL(addresses[i], *arguments++);
    EQUAL(n_types, combiner == MPI_COMBINER_STRUCT ? 2 : 1);
    CHECK(types[0] == MPI_INT);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

#define MAKE(constructor, ...) (CONTEXT(#constructor), C(MPI_Type_##constructor)(__VA_ARGS__, &type))
static MPI_Datatype type;

static void lists(void) {
    MAKE(contiguous, 3, MPI_INT);
    check_map(type, 0, 3, INTS(0, 1, 2));
    check_decoding(type, MPI_COMBINER_CONTIGUOUS, INTS(3));
    MAKE(vector, 3, 2, -4, MPI_INT);
    check_map(type, -8, 10, INTS(0, 1, -4, -3, -8, -7));
    check_decoding(type, MPI_COMBINER_VECTOR, INTS(3, 2, -4));
    MAKE(create_hvector, 2, 3, 20, MPI_INT);
    check_map(type, 0, 8, INTS(0, 1, 2, 5, 6, 7));
    check_decoding(type, MPI_COMBINER_HVECTOR, INTS(2, 3, 20));
    MAKE(indexed, 3, COUNTS(2, 0, 1), COUNTS(5, 40, 1), MPI_INT);
    check_map(type, 1, 6, INTS(5, 6, 1));
    check_decoding(type, MPI_COMBINER_INDEXED, INTS(3, 2, 0, 1, 5, 40, 1));
    MAKE(create_hindexed, 2, COUNTS(1, 2), BYTES(12, -8), MPI_INT);
    check_map(type, -2, 6, INTS(3, -2, -1));
    check_decoding(type, MPI_COMBINER_HINDEXED, INTS(2, 1, 2, 12, -8));
    MAKE(create_indexed_block, 3, 2, COUNTS(6, 0, 2), MPI_INT);
    check_map(type, 0, 8, INTS(6, 7, 0, 1, 2, 3));
    check_decoding(type, MPI_COMBINER_INDEXED_BLOCK, INTS(3, 2, 6, 0, 2));
    MAKE(create_hindexed_block, 2, 1, BYTES(4, 16), MPI_INT);
    check_map(type, 1, 4, INTS(1, 4));
    check_decoding(type, MPI_COMBINER_HINDEXED_BLOCK, INTS(2, 1, 4, 16));
    MAKE(create_struct, 2, COUNTS(1, 1), BYTES(16, 0), LIST(MPI_Datatype, MPI_INT, MPI_2INT));
    check_map(type, 0, 5, INTS(4, 0, 1));
    check_decoding(type, MPI_COMBINER_STRUCT, INTS(2, 1, 1, 16, 0));
    MAKE(create_resized, MPI_INT, -4, 12);
    check_map(type, -1, 3, INTS(0));
    check_decoding(type, MPI_COMBINER_RESIZED, INTS(-4, 12));
    MPI_Type_dup(MPI_INT, &type);
    check_map(type, 0, 1, INTS(0));
    check_decoding(type, MPI_COMBINER_DUP, NULL, 0);
}

static void arrays(void) {
    enum { BLOCK = MPI_DISTRIBUTE_BLOCK, CYCLIC = MPI_DISTRIBUTE_CYCLIC, DEFAULT = MPI_DISTRIBUTE_DFLT_DARG };
    MAKE(create_subarray, 2, COUNTS(4, 5), COUNTS(2, 2), COUNTS(1, 3), MPI_ORDER_FORTRAN, MPI_INT);
    check_map(type, 0, 20, INTS(13, 14, 17, 18));
    MPI_Type_free(&type);
    MAKE(create_subarray, 2, COUNTS(4, 5), COUNTS(2, 2), COUNTS(1, 3), MPI_ORDER_C, MPI_INT);
    check_map(type, 0, 20, INTS(8, 9, 13, 14));
#ifdef LARGE
    check_decoding(type, MPI_COMBINER_SUBARRAY, INTS(2, MPI_ORDER_C, 4, 5, 2, 2, 1, 3));
#else
    check_decoding(type, MPI_COMBINER_SUBARRAY, INTS(2, 4, 5, 2, 2, 1, 3, MPI_ORDER_C));
#endif
    MAKE(create_darray, 4, 1, 2, COUNTS(3, 7), LIST(int, BLOCK, CYCLIC), LIST(int, DEFAULT, 2), LIST(int, 2, 2),
         MPI_ORDER_C, MPI_INT);
    check_map(type, 0, 21, INTS(2, 3, 6, 9, 10, 13));
#ifdef LARGE
    check_decoding(type, MPI_COMBINER_DARRAY, INTS(4, 1, 2, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, MPI_ORDER_C, 3, 7));
#else
    check_decoding(type, MPI_COMBINER_DARRAY, INTS(4, 1, 2, 3, 7, BLOCK, CYCLIC, DEFAULT, 2, 2, 2, MPI_ORDER_C));
#endif
}

/* Bounds that were set by resizing stick, and an inner type outlives its handle. */
static void nesting(void) {
    MPI_Datatype column, narrow;
    MPI_Type_vector(3, 1, 8, MPI_INT, &column);
    MPI_Type_create_resized(column, 0, INT, &narrow);
    MAKE(contiguous, 2, narrow);
    MPI_Type_free(&column);
    MPI_Type_free(&narrow);
    check_map(type, 0, 2, INTS(0, 8, 16, 1, 9, 17));
    MPI_Type_free(&type);
}

int main(void) {
    start();
    lists();
    arrays();
    nesting();
    return finish();
}
