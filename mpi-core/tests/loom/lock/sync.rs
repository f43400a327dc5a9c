//! Loom's stand-in for `base/src/lock/sync.rs`.

pub use loom::sync::atomic::Ordering;
use loom::sync::atomic::fence;
pub use loom::thread::yield_now;

pub use crate::shadow::AtomicUsize;

pub const SEATS: usize = 4;
pub const LONG_STREAK: u32 = 2;
pub const SHORT_STREAK: u32 = 2;
/// No thread waits for a turn, and none keeps another from the bias. As a constant, clippy would call its uses absurd.
pub static QUANTUM: u64 = 0;
/// An owner has until the next look of the other thread to hand back its bias.
pub static GRACE: u64 = 0;
pub const SPINS: u32 = 0;

pub fn nanoseconds() -> u64 {
    0
}

pub fn back_off(_tries: u32) {
    yield_now();
}

pub fn this_thread() -> usize {
    // The lock has a meaning of its own for 0 and 1.
    static NEXT: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(2);
    loom::thread_local!(static OWN: usize = NEXT.fetch_add(1, Ordering::Relaxed));
    OWN.with(|own| *own)
}

/// Towards a heavy fence, and only that matters to the lock, it is a full one.
pub fn light_fence() {
    fence(Ordering::SeqCst);
}

pub fn prepare_heavy_fence() -> bool {
    true
}

pub fn heavy_fence() {
    fence(Ordering::SeqCst);
}
