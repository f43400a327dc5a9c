//! The passive-target lock: one word for each target.
//!
//! An origin that maps the word takes it by itself. Any other sends an active message, and the target takes the word
//! for it. Both go through [`Lock::retry`], and differ only in how they wait.

use std::sync::atomic::{Ordering::*, fence};
use std::time::{Duration, Instant};

use mpi_base::Result;
use mpi_engine::{Condition, Engine, wait};

use super::control::Control;

/// In a lock word. The rest of it counts the sharers.
const EXCLUDED: u32 = 1 << 31;

/// How long a new sharer lets a rank that wants an exclusive lock go first. Sharers that overlap would otherwise starve
/// that rank; and with no limit, a sharer that a holder is waiting for would deadlock.
const HOLD_BACK: Duration = Duration::from_millis(200);

/// The kind of a passive-target lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    /// Others may hold it too.
    Shared,
    /// Nobody else may.
    Exclusive,
    /// The user asserts that no other lock conflicts.
    Unchecked,
}

impl Lock {
    /// Nobody takes a lock that is unchecked.
    fn try_acquire(self, control: &Control) -> bool {
        let take = |word: u32| match self {
            Self::Exclusive => (word == 0).then_some(EXCLUDED),
            _ => (word != EXCLUDED).then_some(word.wrapping_add(1)),
        };
        control.lock.fetch_update(SeqCst, SeqCst, take).is_ok()
    }

    /// Takes the lock, if it is free, for an origin that has waited `since` some time. A sharer that `is_behind`
    /// another origin first holds back for a while.
    pub(super) fn retry(self, control: &Control, since: Instant, is_behind: bool) -> bool {
        if self == Self::Shared && is_behind && since.elapsed() <= HOLD_BACK {
            // Time alone ends this wait, so it is no deadlock.
            wait::note_outside_wait();
            return false;
        }
        self.try_acquire(control)
    }

    /// Waits for a lock that this process maps, and takes it. It fails once a rank of the window has died, since that
    /// may hold it.
    pub(super) fn acquire(self, control: &Control, condition: &Condition) -> Result<()> {
        let is_behind = || self == Self::Shared && control.waiting_exclusive.load(Relaxed) > 0;
        if !is_behind() && self.try_acquire(control) {
            return Ok(());
        }
        let since = Instant::now();
        let exclusive = u32::from(self == Self::Exclusive);
        control.waiting.fetch_add(1, SeqCst);
        control.waiting_exclusive.fetch_add(exclusive, Relaxed);
        let taken = || self.retry(control, since, is_behind()).then_some(Ok(())).or(condition.check().err().map(Err));
        let result = wait::until(Engine::first(), taken);
        control.waiting_exclusive.fetch_sub(exclusive, Relaxed);
        control.waiting.fetch_sub(1, Relaxed);
        result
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
