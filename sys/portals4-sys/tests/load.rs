//! Libraries that cannot be used give errors that say what to install.

use portals4_sys::{LoadError, load_from};

#[test]
fn a_missing_library_names_the_file_and_the_package() {
    // SAFETY: There is no such file.
    let message = unsafe { load_from("libno-portals.so") }.err().unwrap().to_string();
    assert!(message.contains("libno-portals.so") && message.contains("install portals4"), "{message}");
}

#[test]
fn another_library_lacks_the_functions() {
    // SAFETY: The C library is loaded already, and none of the table's functions is called.
    let error = unsafe { load_from("libc.so.6") }.err().unwrap();
    assert!(matches!(error, LoadError::TooOld { function: "PtlInit", .. }), "{error}");
}
