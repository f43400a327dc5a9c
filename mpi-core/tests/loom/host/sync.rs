//! Loom's stand-in for `fabric/src/host/sync.rs`.

pub use loom::hint::spin_loop;
pub use loom::sync::atomic::{Ordering, fence};
use loom::sync::{Condvar, Mutex};
pub use loom::thread::yield_now;

pub use crate::shadow::{AtomicU32, AtomicU64};

loom::lazy_static! {
    /// The kernel's queue of the one futex that a model has.
    static ref QUEUE: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
}

/// The library lets time drain the waker's store buffer. Loom has no time, so the model drains it with a fence.
pub fn waker_fence() {
    fence(Ordering::SeqCst);
}

pub fn wait(word: &AtomicU32, expected: u32, _: std::time::Duration) {
    let queue = QUEUE.0.lock().unwrap();
    if word.load(Ordering::Acquire) == expected {
        drop(QUEUE.1.wait(queue));
    }
}

pub fn wake_all(_: &AtomicU32) {
    let _queue = QUEUE.0.lock().unwrap();
    QUEUE.1.notify_all();
}
