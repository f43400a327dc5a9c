//! The atomics and futexes under the protocols in shared memory. The loom models compile those protocols on their own
//! version of this file.

pub(crate) use std::hint::spin_loop;
pub use std::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
pub(crate) use std::thread::yield_now;

use rustix::thread::futex::{self, Flags, Timespec};

/// Stands where a full fence would make the waker wait for its stores to reach the other core.
///
/// The sleeper pays instead: it goes on polling for longer than a store can stay in a store buffer after it has
/// announced its sleep, and every sleep has a time limit.
#[inline(always)]
pub fn waker_fence() {
    std::sync::atomic::compiler_fence(Ordering::SeqCst);
}

/// Sleeps while the word holds `expected`. It may return early.
pub(crate) fn wait(word: &AtomicU32, expected: u32, time: std::time::Duration) {
    // Each way that the call fails, from a changed word to a signal, is an early return.
    _ = futex::wait(word, Flags::empty(), expected, Timespec::try_from(time).ok().as_ref());
}

pub(crate) fn wake_all(word: &AtomicU32) {
    // It fails only on a bad address.
    _ = futex::wake(word, Flags::empty(), i32::MAX as u32);
}
