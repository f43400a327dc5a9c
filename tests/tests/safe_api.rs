//! The safe Rust API, on several ranks.

use mpi_tests::{Job, output_of};
use std::path::Path;
use std::process::Command;

#[test]
fn windows_files_and_grids_work_through_shared_memory_and_messages() {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let (target, file) = (scratch.with_file_name(""), scratch.join("safe-api.data"));
    let build = ["build", "--locked", "-p", "mpi-core", "--example", "safe-api-test", "--target-dir"];
    output_of(Command::new(env!("CARGO")).args(build).arg(&target));
    let job = |ranks| Job::new(target.join("debug/examples/safe-api-test"), ranks).arg(&file);
    for job in [job(1), job(6), job(3).env("KEEL_TRANSPORT", "ofi").env("FI_PROVIDER", "tcp").isolated()] {
        _ = std::fs::remove_file(&file);
        job.run().passes();
    }
}
