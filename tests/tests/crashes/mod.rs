//! The five crashes of `docs/crashes.md`, each injected into a whole job. Those on a cluster need root.

mod contexts;
mod domain;
mod peer;
mod topology;
mod unselected;

use mpi_tests::{Job, program};
use std::path::PathBuf;

/// The status of a job that cannot start: `MPI_ERR_OTHER`.
const REFUSED: i32 = 16;

fn ring() -> PathBuf {
    program("network/ring.c").build()
}

fn on_two_hosts() -> Job {
    Job::on_hosts(program("network/placed.c").build(), &[2, 1]).arg("AAB")
}
