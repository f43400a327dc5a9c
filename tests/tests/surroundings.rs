//! Jobs on a host that gives them little, or that they share with other users.

use mpi_tests::{Job, installed, output_of, program};
use std::process::Command;

mpi_tests::programs! { "surroundings":
    bounded: on_2;
    private: on_3;
}

/// Runs a job, `mpiexec` included, in the namespaces that `options` ask `unshare` for, after a shell command.
fn run_after(options: &str, preparation: &str) {
    let script = format!(r#"{preparation} && exec "$0" -n 3 "$1""#);
    let job = options.split(' ').chain(["sh", "-c", &script]).fold(Job::singleton("unshare"), Job::arg);
    job.arg(installed("bin/mpiexec")).arg(program("surroundings/plain.c").build()).run().passes();
}

#[test]
fn dev_shm_may_be_tiny() {
    run_after("--map-root-user --mount", "mount -t tmpfs -o size=4k tiny /dev/shm");
}

#[test]
fn dev_shm_and_home_may_be_read_only() {
    run_after("--map-root-user --mount", "mount -t tmpfs -o ro fixed /dev/shm && export HOME=/dev/shm TMPDIR=/dev/shm");
}

#[test]
fn an_ordinary_user_needs_no_capability() {
    run_after("--map-user=1000 --map-group=1000", "grep -q 'CapEff:.0*$' /proc/self/status");
}

#[test]
fn a_lack_of_descriptors_or_memory_is_named() {
    let starved = program("surroundings/starved.c").build();
    Job::singleton(&starved).arg("descriptors").run().fails(16, &["MPI_Init", "ulimit -n"]);
    Job::new(&starved, 3).arg("memory").run().fails(39, &["MPI_Win_allocate", "memory"]);
}

#[test]
fn another_user_cannot_join() {
    if output_of(Command::new("id").arg("-u")) != "0\n" {
        return eprintln!("left out, since only root can act as two users");
    }
    let outcome = Job::new(program("surroundings/private.c").build(), 3).arg("2").run();
    outcome.fails(16, &["rank 2", "shared memory", "one user"]);
}
