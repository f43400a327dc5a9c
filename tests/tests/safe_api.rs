//! The safe Rust API, on several ranks.

use mpi_tests::{Job, rust_example};
use std::path::{Path, PathBuf};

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
