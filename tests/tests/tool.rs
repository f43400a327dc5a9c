//! The tool interface.

mpi_tests::programs! { "tool":
    variables: on_1 on_3;
    events: on_1 on_2;
}
