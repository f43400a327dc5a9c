//! The passive-target lock: one word for each target.
//!
//! An origin that maps the word takes it by itself. Any other sends an active message, and the target takes the word
//! for it. Both go through [`Waiter::try_acquire`], and differ only in how they wait.

use std::sync::atomic::{Ordering::*, fence};
use std::time::{Duration, Instant};

use super::memory::Control;
use crate::engine::wait;

/// In a lock word. The rest of it counts the sharers.
const EXCLUDED: u32 = 1 << 31;

/// How long a new sharer lets a rank that wants an exclusive lock go first. Sharers that overlap would otherwise starve
/// that rank; and with no limit, a sharer that a holder is waiting for would deadlock.
const HOLD_BACK: Duration = Duration::from_millis(200);

/// The kind of a passive-target lock.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Lock {
    /// Others may hold it too.
    Shared,
    /// Nobody else may.
    Exclusive,
    /// The user asserts that no other lock conflicts.
    Unchecked,
}

impl Lock {
    fn try_acquire(self, control: &Control) -> bool {
        match self {
            Self::Shared => {
                let share = |word: u32| (word != EXCLUDED).then_some(word.wrapping_add(1));
                control.lock.fetch_update(SeqCst, SeqCst, share).is_ok()
            }
            Self::Exclusive => {
                control.lock.fetch_update(SeqCst, SeqCst, |word| (word == 0).then_some(EXCLUDED)).is_ok()
            }
            Self::Unchecked => true,
        }
    }

    /// Waits for a lock that this process maps, and takes it.
    pub(super) fn acquire(self, control: &Control) {
        let is_behind = || self == Self::Shared && control.waiting_exclusive.load(Relaxed) > 0;
        if !is_behind() && self.try_acquire(control) {
            return;
        }
        let waiter = Waiter::new(self);
        let exclusive = u32::from(self == Self::Exclusive);
        control.waiting.fetch_add(1, SeqCst);
        control.waiting_exclusive.fetch_add(exclusive, Relaxed);
        wait::until(|| waiter.try_acquire(control, is_behind()).then_some(()));
        control.waiting_exclusive.fetch_sub(exclusive, Relaxed);
        control.waiting.fetch_sub(1, Relaxed);
    }

    /// True if a rank waits for the lock in [`acquire`](Self::acquire), and must be woken.
    pub(super) fn release(self, control: &Control) -> bool {
        match self {
            Self::Shared => _ = control.lock.fetch_sub(1, SeqCst),
            Self::Exclusive => control.lock.store(0, SeqCst),
            Self::Unchecked => fence(SeqCst),
        }
        control.waiting.load(SeqCst) > 0
    }
}

/// An origin that waits for a lock.
pub(super) struct Waiter {
    lock: Lock,
    since: Instant,
}

impl Waiter {
    pub fn new(lock: Lock) -> Self {
        Self { lock, since: Instant::now() }
    }

    /// Takes the lock if it is free. A sharer that `is_behind` another waiter first holds back for a while.
    pub fn try_acquire(&self, control: &Control, is_behind: bool) -> bool {
        if self.lock == Lock::Shared && is_behind && self.since.elapsed() <= HOLD_BACK {
            // Time alone ends this wait, so it is no deadlock.
            wait::note_outside_wait();
            return false;
        }
        self.lock.try_acquire(control)
    }
}
