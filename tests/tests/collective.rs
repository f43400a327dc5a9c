//! Collectives and reduction operations.

mpi_tests::programs! { "collective":
    barrier: on_1 on_2 on_5 on_16;
    movement: on_1 on_2 on_3 on_5 on_8 large_on_4;
    reductions: on_1 on_2 on_3 on_5 on_8 on_13 large_on_4;
    operations: on_2 on_3 large_on_2;
    user_operation: on_1 on_2 on_5 on_8 large_on_3;
    overlap: on_1 on_2 on_3 on_8;
    unlike_types: on_2 on_5;
    crossed: on_3;
    freed_type: on_2 on_3;
    lifetimes: on_2 on_5;
}
