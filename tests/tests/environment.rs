//! Start and end, info, threads and the profiling interface.

mpi_tests::programs! { "environment":
    lifetime: on_1 on_3 on_64;
    info: on_2;
    fresh_memory: on_2 on_3;
    profiling: on_2 on_3;
    funneled: on_2;
    serialized: on_2 on_3;
    multiple: on_1 on_2 on_3;
}
