//! Where the things under test are.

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

/// Runs a tool that must succeed, and gives what it prints.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; install what .ci/packages/tests.txt lists"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
