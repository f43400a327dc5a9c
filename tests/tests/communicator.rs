//! Groups, communicators, and what is attached to them.

mpi_tests::programs! { "communicator":
    groups: on_5;
    creation: on_1 on_2 on_5 on_16;
    inter: on_2 on_3 on_8;
    many: on_2 on_5;
    attributes: on_1 on_3;
}

mpi_tests::programs! { "topology":
    shapes: on_7;
    neighbours: on_1 on_2 on_5 large_on_3;
}
