//! Sessions.

mpi_tests::programs! { "session":
    lifetime: on_1 on_3 init_on_2;
    queries: on_1 on_3 large_on_2;
}
