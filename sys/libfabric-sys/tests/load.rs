//! A process loads libfabric once, so the steps are one test.

use std::path::Path;
use std::{mem, ptr};

use libfabric_sys::{FI_VERSION, Library, LoadError};

fn handlers() -> [usize; 4] {
    // SAFETY: zero is a valid `sigaction`, and the call only reads the current one.
    [libc::SIGSEGV, libc::SIGABRT, libc::SIGINT, libc::SIGTERM].map(|signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        assert_eq!(libc::sigaction(signal, ptr::null(), &mut action), 0);
        action.sa_sigaction
    })
}

fn refusal(path: &str) -> LoadError {
    // SAFETY: the file is absent, or is the C library's own.
    unsafe { Library::load_from(Path::new(path)) }.unwrap_err()
}

#[test]
fn failures_name_the_package_and_a_later_load_leaves_signals_alone() {
    let missing = refusal("/nonexistent/libfabric.so.1");
    assert!(matches!(missing, LoadError::Missing { .. }) && missing.to_string().contains("libfabric1"), "{missing}");
    let other = refusal("libm.so.6");
    assert!(matches!(other, LoadError::TooOld { .. }) && other.to_string().contains("libfabric1"), "{other}");

    let before = handlers();
    let library = Library::load().unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(handlers(), before);
    // SAFETY: `fi_version` has no preconditions.
    assert!(unsafe { (library.fi_version)() } >= FI_VERSION(1, 9));

    assert!(ptr::eq(library, Library::load().unwrap()));
    assert!(matches!(refusal("libm.so.6"), LoadError::AlreadyLoaded { .. }));
}
