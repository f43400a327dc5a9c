//! What keeps the updates of a window's elements atomic among all processes.
//!
//! Single elements are fastest by atomic instructions, and many at once by vector instructions under a lock. The two do
//! not exclude each other, so a target has one way at a time. It begins with atomic instructions, and goes over to its
//! lock for good at the first update that needs that:
//!
//! ```text
//! an origin with one element               an origin with more
//!   names the target in its own word         takes the target's lock
//!   finds `is_locking` clear                 sets `is_locking`
//!   does its atomic instruction              waits until no origin's word names the target
//!   clears its word                          updates, and releases the lock
//! ```
//!
//! Each side writes before it reads, so at least one sees the other.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use mpi_base::Result;
use mpi_engine::Condition;

use super::memory::Memory;

/// A holder only computes for a moment, unless it has lost its core.
const SPINS: u32 = 100;

/// The right to update the memory of one target, which this process maps.
#[derive(Clone, Copy)]
pub(super) struct Updating<'a> {
    pub memory: &'a Memory,
    pub target: usize,
    /// That of the window, since a rank may die in the middle of an update.
    pub condition: &'a Condition,
}

/// Clears a word as it is dropped.
pub(super) struct Hold<'a>(&'a AtomicU32);

impl Drop for Hold<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(0, Release);
    }
}

impl<'a> Updating<'a> {
    /// Allows one atomic instruction. `None` if the target has gone over to its lock, or another thread has the word.
    #[inline(always)]
    pub fn try_atomically(self) -> Option<Hold<'a>> {
        let (is_locking, own) =
            (&self.memory.control(self.target).is_locking, &self.memory.own_control().origin.target);
        if is_locking.load(Relaxed) != 0 {
            return None;
        }
        own.compare_exchange(0, self.target as u32 + 1, SeqCst, Relaxed).ok()?;
        Some(Hold(own)).filter(|_| is_locking.load(SeqCst) == 0)
    }

    /// The same, once the other threads have let go. `None` if the target has gone over to its lock.
    #[inline(always)]
    pub fn atomically(self) -> Option<Hold<'a>> {
        loop {
            match self.try_atomically() {
                None if self.memory.control(self.target).is_locking.load(Relaxed) == 0 => std::thread::yield_now(),
                hold => return hold,
            }
        }
    }

    /// Takes the lock of a target that no other rank maps, unless it is held.
    #[inline(always)]
    pub fn try_lock(self) -> Option<Hold<'a>> {
        let word = &self.memory.control(self.target).updating;
        (word.swap(1, Acquire) == 0).then(|| Hold(word))
    }

    /// Takes the target's lock. If the elements `are_contested`, another rank may be using atomic instructions on them.
    pub fn lock(self, are_contested: bool) -> Result<Hold<'a>> {
        let control = self.memory.control(self.target);
        self.wait_until(|| control.updating.load(Relaxed) == 0 && control.updating.swap(1, Acquire) == 0)?;
        let hold = Hold(&control.updating);
        if are_contested && control.is_locking.load(Relaxed) == 0 {
            control.is_locking.store(1, SeqCst);
            for origin in self.memory.controls().map(|control| &control.origin) {
                self.wait_until(|| origin.target.load(SeqCst) != self.target as u32 + 1)?;
            }
        }
        Ok(hold)
    }

    #[inline(always)]
    fn wait_until(self, is_ready: impl Fn() -> bool) -> Result<()> {
        let mut spins = 0;
        while !is_ready() {
            if spins < SPINS {
                spins += 1;
                std::hint::spin_loop();
            } else {
                self.condition.check()?;
                std::thread::yield_now();
            }
        }
        Ok(())
    }
}
