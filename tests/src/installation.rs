//! Where the things under test are.

use crate::turn::{Demand, Turn};
use std::path::{Path, PathBuf};
use std::process::Command;

/// A path in the checkout.
pub fn checkout(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("").join(path)
}

/// A file of the installation under test.
pub fn installed(path: &str) -> PathBuf {
    // Cargo runs tests in the crate's folder, but a user who gives a relative prefix means the checkout.
    let file = checkout(std::env::var_os("KEEL_TEST_PREFIX").unwrap_or("build/stage".into())).join(path);
    assert!(
        file.exists(),
        "{} is missing: run `make test`, or set KEEL_TEST_PREFIX to an installation",
        file.display()
    );
    file
}

/// Builds an example of `mpi-core` or of this crate, and gives its path.
pub fn rust_example(name: &str) -> PathBuf {
    build_example(name, &[])
}

/// The same, with a feature of `mpi-core` that the unit tests lack.
pub fn rust_example_with(name: &str, feature: &str) -> PathBuf {
    build_example(name, &["--features", &format!("mpi-core/{feature}")])
}

fn build_example(name: &str, options: &[&str]) -> PathBuf {
    // This program is `TARGET/debug/deps/NAME`.
    let target = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().to_owned();
    // With the whole workspace, cargo chooses the features of the unit tests, and so builds nothing again.
    let build = ["build", "--locked", "--workspace", "--example", name, "--target-dir"];
    output_of(Command::new(env!("CARGO")).args(build).arg(&target).args(options));
    target.join("debug/examples").join(name)
}

/// Runs a tool that must succeed, and gives what it prints.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let _turn = Turn::wait(Demand::Much);
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; install what .ci/packages/tests.txt lists"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
