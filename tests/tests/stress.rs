//! Random traffic of all kinds, on threads. A failure prints its command; give that another seed or more seconds.

use mpi_tests::{Job, program};

fn stress(seed: &str) -> Job {
    Job::new(program("stress/mixed.c").build(), 3).arg(seed).arg("2")
}

#[test]
fn on_shared_memory() {
    stress("1").run().passes();
}

#[test]
fn on_a_large_host() {
    stress("3").env("KEEL_TOPOLOGY", "package:2 core:4 pu:1").run().passes();
}

#[test]
fn on_tcp() {
    stress("2").over("tcp").run().passes();
}
