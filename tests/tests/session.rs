//! Sessions.

use mpi_tests::{Job, program};

mpi_tests::programs! { "session":
    lifetime: on_1 on_3 init_on_2;
    queries: on_1 on_3 large_on_2;
    leaders: on_5;
    loose_ends: on_3;
    at_exit: on_1 on_3;
    after_finalize: on_1 on_3 held_on_4;
}

fn first_is_local(surround: fn(Job) -> Job) {
    let folder = tempfile::tempdir().unwrap();
    surround(Job::new(program("session/first_is_local.c").build(), 3).arg(folder.path())).run().passes();
}

#[test]
fn the_first_session_waits_for_no_other_rank() {
    first_is_local(|job| job);
}

#[test]
fn nor_does_it_wait_for_a_network() {
    first_is_local(|job| job.isolated().env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp"));
}
