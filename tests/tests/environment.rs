//! Start and end, info, threads and the profiling interface.

use mpi_tests::{Job, program};

mpi_tests::programs! { "environment":
    lifetime: on_1 on_3 on_64;
    info: on_2;
    fresh_memory: on_2 on_3;
    forked_memory: on_3;
    profiling: on_2 on_3;
    funneled: on_2;
    serialized: on_2 on_3;
    multiple: on_1 on_2 on_3;
    one_communicator: on_1 on_2;
}

#[test]
fn maxprocs_counts_the_ranks_of_the_own_program() {
    let built = program("environment/maxprocs.c").build();
    Job::new(&built, 1).arg("1").arg(":").arg("-n").arg("2").arg(&built).arg("2").run().passes();
}
