//! The handshake by which the threads of a process sleep until there is something for them.
//!
//! A sleeper calls `announce`, looks for work once more, and then calls `sleep`. A waker makes the work visible, and
//! then calls `ring`, which is one load while nobody is about to sleep.

use super::sync::{self, AtomicU32, Ordering::*, fence};

const DROWSY: u32 = 1;
const ASLEEP: u32 = 2;
const FLAGS: u32 = DROWSY | ASLEEP;

/// The flags, under a count of the rings that found them set.
#[derive(Default)]
#[repr(transparent)]
pub struct Bell(AtomicU32);

/// The state of a bell when a sleep was announced.
#[derive(Clone, Copy)]
pub struct Announcement(u32);

impl Bell {
    /// True if a thread was asleep. One that is in `sleep_by` is then the caller's to wake.
    #[inline(always)]
    pub fn ring(&self) -> bool {
        self.is_awaited() && self.rouse()
    }

    /// Whether `ring` has anything to do.
    #[inline(always)]
    pub fn is_awaited(&self) -> bool {
        sync::waker_fence();
        self.0.load(Relaxed) & DROWSY != 0
    }

    #[cold]
    fn rouse(&self) -> bool {
        let next = |word: u32| (word & DROWSY != 0).then(|| (word | FLAGS).wrapping_add(1));
        let asleep = self.0.fetch_update(AcqRel, Relaxed, next).is_ok_and(|before| before & ASLEEP != 0);
        if asleep {
            sync::wake_all(&self.0);
        }
        asleep
    }

    /// Says that this thread is about to sleep.
    pub fn announce(&self) -> Announcement {
        let word = self.0.fetch_or(DROWSY, AcqRel);
        fence(SeqCst);
        Announcement(word | FLAGS)
    }

    /// Whether it has rung since an announcement.
    pub fn has_rung(&self, Announcement(word): Announcement) -> bool {
        self.0.load(Relaxed) | ASLEEP != word
    }

    /// Sleeps, unless the bell has rung since the announcement. It may return early.
    pub fn sleep(&self, announcement: Announcement, time: std::time::Duration) {
        self.sleep_by(announcement, || sync::wait(&self.0, announcement.0, time));
    }

    /// As `sleep`, by some other means than the futex.
    pub fn sleep_by(&self, Announcement(asleep): Announcement, wait: impl FnOnce()) {
        match self.0.compare_exchange(asleep & !ASLEEP, asleep, AcqRel, Acquire) {
            Err(word) if word != asleep => {}
            _ => wait(),
        }
    }
}
