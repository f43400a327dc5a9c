//! What shows that a thread is in a lock, and that it keeps coming.

use std::marker::PhantomData;

use super::sync::{AtomicUsize, Ordering::*};

/// Counts the beginnings and the ends of stays, so it is odd during one.
pub(super) struct Mark(AtomicUsize);

/// A mark that has been set, and is cleared as this goes. It never leaves its thread, whose next stay may be ordered after
/// it by nothing else.
pub(super) struct Stay<'a>(&'a AtomicUsize, PhantomData<*mut ()>);

/// A reading of some marks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pulse {
    count: usize,
    pub is_set: bool,
}

impl Mark {
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Once this is false, all that the stays so far have done can be seen.
    #[inline(always)]
    pub fn is_set(&self) -> bool {
        self.0.load(Acquire) % 2 == 1
    }

    /// Sets it with a plain store, for the one thread that writes it. It fails within a stay.
    #[inline(always)]
    pub fn set_own(&self) -> Option<Stay<'_>> {
        let count = self.0.load(Relaxed);
        count.is_multiple_of(2).then(|| {
            self.0.store(count + 1, Relaxed);
            Stay(&self.0, PhantomData)
        })
    }

    /// Sets it as a mutex that any thread may take.
    #[inline(always)]
    pub fn try_take(&self) -> Option<Stay<'_>> {
        (self.0.fetch_or(1, Acquire) & 1 == 0).then(|| Stay(&self.0, PhantomData))
    }
}

impl Pulse {
    pub fn of(marks: [&Mark; 2]) -> Self {
        let [first, second] = marks.map(|mark| mark.0.load(Relaxed));
        Self { count: first.wrapping_add(second), is_set: (first | second) % 2 == 1 }
    }
}

impl Drop for Stay<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(self.0.load(Relaxed).wrapping_add(1), Release);
    }
}
