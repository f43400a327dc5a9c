//! The safe Rust API, on several ranks.

use mpi_tests::{Job, checkout, output_of, program, rust_example, rust_example_with};
use std::path::{Path, PathBuf};
use std::process::Command;

fn scratch(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    _ = std::fs::remove_file(&path);
    path
}

fn over_tcp(job: Job) -> Job {
    job.env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").isolated()
}

#[test]
fn windows_files_and_grids_work_through_shared_memory_and_messages() {
    let program = rust_example("safe-api-test");
    let job = |ranks| Job::new(&program, ranks).arg(scratch("safe-api.data"));
    job(1).run().passes();
    job(6).run().passes();
    over_tcp(job(3)).run().passes();
}

#[test]
fn an_error_or_a_panic_is_reported_and_ends_the_job_whatever_the_rank_holds() {
    let program = rust_example("failing-test");
    for held in ["requests", "scope", "fence", "lock", "file"] {
        let job = |how| Job::new(&program, 3).arg(held).arg(how).arg(scratch("failing.data"));
        job("error").run().fails(1, &["dest is 1000", "rank 0"]);
        job("panic").run().fails(101, &["the cause", "rank 0"]);
        over_tcp(job("error")).run().fails(1, &["dest is 1000", "rank 0"]);
    }
}

#[test]
fn an_abort_is_reported_as_that_with_its_backtrace() {
    let job = Job::new(rust_example("failing-test"), 3).arg("scope").arg("abort").arg("unused");
    job.run().fails(134, &["rank 0", "signal 6", "failing_test::fail"]);
}

#[test]
fn mpi_ends_at_exit_unless_the_rank_has_failed() {
    let job = |case| Job::new(rust_example("jobs-test"), 3).arg(case).run();
    job("kept").passes();
    job("too-late").fails(1, &["after MPI_Finalize"]);
    job("error").fails(1, &["dest is 1000", "in send, called from tests/programs/rust/jobs.rs:", "rank 0"]);
    job("missing").fails(1, &["deadlock", "receive, receiving from rank 0 with tag 4", "tests/programs/rust/jobs.rs:"]);
}

#[test]
fn a_rust_program_spawns_through_the_mpiexec_that_has_started_it() {
    Job::new(rust_example("jobs-test"), 2).arg("spawn").run().passes();
}

/// The ranks in Rust must then leave out the steps that verify a long collective.
#[test]
fn ranks_in_c_and_in_rust_share_a_job() {
    let (c, rust) = (program("rust/beside_rust.c").build(), rust_example("jobs-test"));
    let mixed = |ranks: &str| Job::new(&c, 1).arg(":").arg("-n").arg(ranks).arg(&rust).arg("beside-c");
    mixed("1").run().passes();
    mixed("3").run().passes();
    mixed("2").env("KEEL_TRANSPORT", "tcp").isolated().run().passes();
}

#[test]
fn parallel_hdf5_runs_on_the_engine_of_a_rust_program() {
    let (program, folder) = (rust_example_with("hdf5", "c-openmpi"), tempfile::tempdir().unwrap());
    assert_eq!(Job::new(program, 4).arg(folder.path().join("squares")).run().succeeds(), "");
    let dump = output_of(Command::new("h5dump").arg(folder.path().join("squares-1.h5")));
    assert!(dump.contains("(0): 36, 49, 64, 81, 100, 121\n"), "{dump}");
}

#[test]
fn the_manual_shows_only_code_that_runs_and_what_that_prints() {
    let read = |path: &str| std::fs::read_to_string(checkout(path)).unwrap();
    let words = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    let examples = ["particles", "halo", "hdf5"].map(|name| words(&read(&format!("mpi-core/examples/{name}.rs"))));
    let manual = read("docs/rust.md");
    let blocks: Vec<_> = manual.split("```rust\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(blocks.len() >= 5);
    for block in blocks {
        assert!(examples.iter().any(|example| example.contains(&words(block))), "{block}");
    }
    for (name, ranks) in [("particles", 1), ("particles", 4), ("halo", 1), ("halo", 4)] {
        let outcome = Job::new(rust_example(name), ranks).run();
        assert!(outcome.succeeds().len() > 40 && manual.contains(outcome.succeeds()), "{outcome}");
    }
}
