//! Finding the library and the launcher, and failing to.

use std::env;
use std::process::Command;

use pmix_safe::{Client, Error, sys};

use crate::{job, launch, shown, this_test};

#[test]
fn the_choice_of_library_passes_through_the_launcher() {
    let Some(output) = launch(1) else { return println!("{:?}", Client::init().unwrap().library()) };
    assert!(shown(&output).contains(&format!("{:?}", sys::Library::find().unwrap())), "{}", shown(&output));
}

#[test]
fn without_a_launcher_there_is_no_client() {
    assert!(matches!(Client::init(), Err(Error::NoLauncher)));
}

/// In a process that a launcher started, runs the test once more with `spoil` applied, and there runs `body`.
fn spoilt(spoil: impl FnOnce(&mut Command), body: impl FnOnce()) {
    if env::var_os("SPOILT").is_some() {
        body();
        return println!("checked");
    }
    job(1, || {
        let mut command = Command::new(env::current_exe().unwrap());
        spoil(command.args(this_test()).env("SPOILT", ""));
        let output = command.output().unwrap();
        assert!(output.status.success() && shown(&output).contains("checked"), "{}", shown(&output));
    });
}

fn fails_twice(expected: &str) {
    for _ in 0..2 {
        let error = Client::init().unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_missing_library_names_the_package() {
    spoilt(|test| _ = test.env(sys::LIBRARY_VARIABLE, "/nonexistent/libpmix.so"), || fails_twice("Debian: libpmix2"));
}

#[test]
fn a_library_without_the_functions_is_too_old() {
    spoilt(|test| _ = test.env(sys::LIBRARY_VARIABLE, "libm.so.6"), || fails_twice("too old"));
}

#[test]
fn a_server_that_does_not_answer_is_an_error_and_not_a_job_of_one() {
    // Nothing listens on this port in the test's network namespace.
    let spoil = |test: &mut Command| {
        for (name, uri) in env::vars().filter(|(name, _)| name.starts_with("PMIX_SERVER_URI")) {
            test.env(name, format!("{}:1", uri.rsplit_once(':').unwrap().0));
        }
    };
    spoilt(spoil, || fails_twice("(-25); check that the launcher is running"));
}

#[test]
fn a_half_initialised_library_is_left_alone() {
    spoilt(|test| _ = test.env("PMIX_SECURITY_MODE", "nonexistent"), || fails_twice("PMIx_Init failed"));
}
