/* The set operations, on five ranks. */
#include "members.h"

#define HAS(group, ...) check_group(group, (int[]){__VA_ARGS__}, LENGTH(((int[]){__VA_ARGS__})))

int main(void) {
    start();
    MPI_Group world = group_of(WORLD), a, b, made;
    MPI_Group_incl(world, 3, (int[]){4, 0, 2}, &a);
    MPI_Group_excl(world, 2, (int[]){3, 0}, &b);
    MPI_Group_union(a, b, &made);
    HAS(made, 4, 0, 2, 1);
    MPI_Group_intersection(a, b, &made);
    HAS(made, 4, 2);
    MPI_Group_difference(b, a, &made);
    HAS(made, 1);
    MPI_Group_difference(a, world, &made);
    EQUAL(ASK(MPI_Group_compare, made, MPI_GROUP_EMPTY), MPI_IDENT);
    MPI_Group_free(&made);
    MPI_Group_range_excl(world, 1, (int[][3]){{1, 4, 2}}, &made);
    EQUAL(ASK(MPI_Group_compare, made, a), MPI_SIMILAR);
    HAS(made, 0, 2, 4);
    MPI_Group_range_incl(world, 2, (int[][3]){{4, 1, -2}, {0, 1, 1}}, &made);
    HAS(made, 4, 2, 0, 1);
    EQUAL(ASK(MPI_Group_compare, a, b), MPI_UNEQUAL);
    EQUAL(ASK(MPI_Group_translate_ranks, a, 1, (int[]){1}, b), MPI_UNDEFINED);
    EQUAL(ASK(MPI_Group_translate_ranks, a, 1, (int[]){MPI_PROC_NULL}, b), MPI_PROC_NULL);
    HAS(a, 4, 0, 2);
    HAS(b, 1, 2, 4);
    MPI_Group_free(&world);
    return finish();
}
