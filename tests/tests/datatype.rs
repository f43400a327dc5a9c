//! Derived datatypes and packing.

mpi_tests::programs! { "datatype":
    constructors: on_1 on_2 large_on_2;
    records: on_1 on_2 on_3 large_on_2;
    external32: on_1 large_on_1;
    queries: on_1;
}
