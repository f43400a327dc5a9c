//! One-sided communication.

mpi_tests::programs! { "window":
    epochs: on_1 on_2 on_5 large_on_2 created_on_1 created_on_3 large_created_on_2;
    atomics: on_1 on_2 on_5 large_on_3 created_on_2 created_on_3;
    orders: on_2 created_on_2 created_on_3 dynamic_on_2;
    many: on_1 on_3;
    first_row: on_2 on_3;
    misuse: on_2 created_on_2;
    overtaking: on_2 on_3 on_5;
    handover: on_2 on_3 created_on_2 created_on_3 dynamic_on_3;
    polling: on_2 created_on_2 dynamic_on_2;
    pieces: on_2 created_on_1 created_on_2;
    bounded: on_2;
    alignment: on_1 on_3;
    kinds: on_2 created_on_2;
    dynamic: on_1 on_3;
    exhaustion: on_3;
}
