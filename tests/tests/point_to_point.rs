//! Messages between two ranks.

mpi_tests::programs! { "point_to_point":
    modes: on_1 on_2 on_3 large_on_2;
    matching: on_1 on_2 on_3 on_24;
    probes: on_1 on_2 on_5 large_on_2;
    send_receive: on_1 on_2 on_5 large_on_2;
    completion: on_1 on_2 on_3;
    partitioned: on_1 on_3 large_on_2;
    persistent: on_1 on_2 on_5 large_on_2;
    buffered: on_1 on_2 on_3 large_on_2;
    buffer_reuse: on_3;
    freed_requests: on_1 on_3;
    error_fields: on_1;
    backlog: on_1 on_3;
    cancel: on_1 on_2 on_3;
    general_request: on_1;
    synchronous: on_2 on_3;
    tides: on_1 on_2 on_3;
    allocated: on_1 on_2 on_3;
    flood: on_2 on_5;
    huge: on_2;
}
