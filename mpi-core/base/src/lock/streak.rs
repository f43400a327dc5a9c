//! When a thread has earned the bias of a lock that several have used.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::sync::{LONG_STREAK, SHORT_STREAK};

/// The operations that one thread has started under the mutex, with no stay of another between them. Only the holder of
/// the mutex writes it.
pub(super) struct Streak {
    thread: AtomicUsize,
    length: AtomicU64,
    /// Each multiple of this earns the bias. It is a power of two.
    period: AtomicU32,
}

impl Streak {
    pub const fn new() -> Self {
        Self { thread: AtomicUsize::new(0), length: AtomicU64::new(0), period: AtomicU32::new(LONG_STREAK) }
    }

    /// That of the last stay.
    pub fn thread(&self) -> usize {
        self.thread.load(Relaxed)
    }

    #[inline(always)]
    pub fn note_stay(&self, thread: usize) {
        if self.thread() != thread {
            self.thread.store(thread, Relaxed);
            self.length.store(0, Relaxed);
        }
    }

    /// Whether the next operation earns the bias.
    #[inline(always)]
    pub fn is_due(&self) -> bool {
        (self.length.load(Relaxed) + 1) & u64::from(self.period.load(Relaxed) - 1) == 0
    }

    #[inline(always)]
    pub fn count_operation(&self) {
        self.length.store(self.length.load(Relaxed) + 1, Relaxed);
    }

    /// Whether the other threads seem to have gone.
    pub fn is_long(&self) -> bool {
        self.length.load(Relaxed) >= LONG_STREAK.into()
    }

    /// A bias is worth a short streak only while owners hand it back when they are asked.
    pub fn note_recall(&self, was_forced: bool) {
        self.period.store(if was_forced { LONG_STREAK } else { SHORT_STREAK }, Relaxed);
    }
}
