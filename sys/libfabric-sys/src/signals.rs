//! Keeps the program's signal handlers across loading.
//!
//! `libinfinipath`, which many builds of libfabric link, takes over fatal signals in its constructor. Its own switch is
//! an environment variable, and setting one is not sound while other threads run.

use std::{mem, ptr};

const TAKEN: [i32; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGABRT, libc::SIGINT, libc::SIGTERM];

pub(crate) fn preserved<R>(load: impl FnOnce() -> R) -> R {
    let saved = TAKEN.map(|signal| {
        // SAFETY: zero is a valid `sigaction`, and with no new action the call only reads the current one.
        unsafe {
            let mut action = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            (signal, action)
        }
    });
    let result = load();
    for (signal, action) in saved {
        // SAFETY: this is the action that the program itself had installed.
        unsafe { libc::sigaction(signal, &action, ptr::null_mut()) };
    }
    result
}
