// Makes seeded random datatypes, each from predefined types and earlier ones. A line for each has its size, its bounds
// and its true bounds, then the numbers of the lines of its parts, then how it was made. Any MPI can run this.
#include "check.h"

enum { FAMILIES = 3000, FAMILY = 6, MOST_BLOCKS = 3 };

static uint64_t state = 1;

static int below(int limit) { return draw_from(&state, limit); }

// Most are aligned for some type, as in real programs.
static MPI_Aint distance(void) {
    int unit = 1 << below(4);
    return unit * (below(14) - 2);
}

// Now and then there are none.
static int amount(void) { return below(12) ? 1 + below(3) : 0; }

static MPI_Datatype family[FAMILY];
static char parts[64], recipe[512], *parts_end, *recipe_end;

static MPI_Aint noted(MPI_Aint number) {
    recipe_end += sprintf(recipe_end, " %ld", (long)number);
    return number;
}

// A predefined type, or one of the first `made` of the family that begins on line `first`.
static MPI_Datatype part(int first, int made) {
    const MPI_Datatype types[] = {MPI_CHAR,        MPI_SHORT,      MPI_INT,       MPI_DOUBLE,
                                  MPI_LONG_DOUBLE, MPI_DOUBLE_INT, MPI_SHORT_INT, MPI_C_DOUBLE_COMPLEX};
    const char *names[] = {"char", "short", "int", "double", "long_double", "double_int", "short_int", "complex"};
    if (made == 0 || below(3) == 0) {
        int which = below(sizeof types / sizeof *types);
        recipe_end += sprintf(recipe_end, " %s", names[which]);
        return types[which];
    }
    int which = below(made);
    parts_end += sprintf(parts_end, " %d", first + which);
    recipe_end += sprintf(recipe_end, " #%d", first + which);
    return family[which];
}

enum constructor {
    STRUCT,
    INDEXED,
    HINDEXED,
    INDEXED_BLOCK,
    HINDEXED_BLOCK,
    VECTOR,
    HVECTOR,
    CONTIGUOUS,
    DUP,
    RESIZED,
    SUBARRAY,
    DARRAY,
    CONSTRUCTORS
};

static void make_blocks(enum constructor constructor, int first, int made, MPI_Datatype *type) {
    int count = amount(), lengths[MOST_BLOCKS] = {0}, steps[MOST_BLOCKS] = {0};
    MPI_Aint offsets[MOST_BLOCKS] = {0};
    MPI_Datatype types[MOST_BLOCKS], old = constructor == STRUCT ? MPI_BYTE : part(first, made);
    for (int i = 0; i < count; i++) {
        lengths[i] = noted(i > 0 && constructor >= INDEXED_BLOCK ? lengths[0] : amount());
        offsets[i] = noted(constructor == INDEXED || constructor == INDEXED_BLOCK ? below(9) - 2 : distance());
        steps[i] = offsets[i];
        types[i] = constructor == STRUCT ? part(first, made) : old;
    }
    if (constructor == STRUCT) MPI_Type_create_struct(count, lengths, offsets, types, type);
    if (constructor == INDEXED) MPI_Type_indexed(count, lengths, steps, old, type);
    if (constructor == HINDEXED) MPI_Type_create_hindexed(count, lengths, offsets, old, type);
    if (constructor == INDEXED_BLOCK) MPI_Type_create_indexed_block(count, lengths[0], steps, old, type);
    if (constructor == HINDEXED_BLOCK) MPI_Type_create_hindexed_block(count, lengths[0], offsets, old, type);
}

static void make_array(enum constructor constructor, MPI_Datatype old, MPI_Datatype *type) {
    // Open MPI makes no array of a type that has no data.
    int size;
    MPI_Type_size(old, &size);
    if (!noted(size > 0)) old = MPI_INT;
    int dimensions = 1 + below(2), order = noted(below(2)) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int sizes[2], lengths[2], starts[2], kinds[2], processes = 1;
    for (int i = 0; i < dimensions; i++) {
        sizes[i] = noted(1 + below(5));
        lengths[i] = noted(1 + below(sizes[i]));
        starts[i] = noted(below(sizes[i] - lengths[i] + 1));
        kinds[i] = starts[i] % 2 ? MPI_DISTRIBUTE_CYCLIC : MPI_DISTRIBUTE_BLOCK;
        processes *= lengths[i];
    }
    int blocks[2] = {MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG}, rank = noted(below(processes));
    if (constructor == SUBARRAY)
        MPI_Type_create_subarray(dimensions, sizes, lengths, starts, order, old, type);
    else
        MPI_Type_create_darray(processes, rank, dimensions, sizes, kinds, blocks, lengths, order, old, type);
}

static void make(int first, int made, MPI_Datatype *type) {
    const char *names[] = {"struct",  "indexed",    "hindexed", "indexed_block", "hindexed_block", "vector",
                           "hvector", "contiguous", "dup",      "resized",       "subarray",       "darray"};
    enum constructor constructor = below(4) ? below(CONSTRUCTORS) : STRUCT;
    recipe_end += sprintf(recipe_end, "%s", names[constructor]);
    if (constructor <= HINDEXED_BLOCK) {
        make_blocks(constructor, first, made, type);
        return;
    }
    MPI_Datatype old = part(first, made);
    if (constructor == VECTOR || constructor == HVECTOR) {
        int count = noted(amount()), length = noted(amount());
        if (constructor == VECTOR)
            MPI_Type_vector(count, length, noted(below(9) - 3), old, type);
        else
            MPI_Type_create_hvector(count, length, noted(distance()), old, type);
    } else if (constructor == RESIZED) {
        MPI_Aint lower = noted(below(2) ? distance() : 0);
        MPI_Type_create_resized(old, lower, noted(distance()), type);
    } else if (constructor == CONTIGUOUS) {
        MPI_Type_contiguous(noted(amount()), old, type);
    } else if (constructor == DUP) {
        MPI_Type_dup(old, type);
    } else {
        make_array(constructor, old, type);
    }
}

int main(void) {
    MPI_Init(NULL, NULL);
    for (int first = 0; first < FAMILIES * FAMILY; first += FAMILY) {
        for (int made = 0; made < FAMILY; made++) {
            MPI_Count size, lower, extent, true_lower, true_extent;
            *parts = 0, parts_end = parts, recipe_end = recipe;
            make(first, made, &family[made]);
            MPI_Type_size_x(family[made], &size);
            MPI_Type_get_extent_x(family[made], &lower, &extent);
            MPI_Type_get_true_extent_x(family[made], &true_lower, &true_extent);
            printf("%lld|%lld %lld|%lld %lld|%s|%s\n", (long long)size, (long long)lower, (long long)extent,
                   (long long)true_lower, (long long)true_extent, parts, recipe);
        }
        for (int made = 0; made < FAMILY; made++) MPI_Type_free(&family[made]);
    }
    return MPI_Finalize();
}
