//! The threads that wait on an engine while another polls for them.
//!
//! Each leaves word of its event under the lock, and then watches its bit of the *roll*. A round of progress clears the
//! bits of those whose events have come. That is only a hint, since a waiter also looks for itself now and then. So a fast
//! path need not call the roll, and two threads may have one place.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::protocol::Protocol;
use crate::protocol::state::Awaited;

const PLACES: u32 = u64::BITS;

/// A bit for each place whose event has yet to come. It changes only under the engine's lock.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Roll(AtomicU64);

/// The event at each place, from the first waiter on.
#[derive(Default)]
pub(crate) struct Waiters(Vec<Awaited>);

impl Roll {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.load(Relaxed) == 0
    }

    pub fn has(&self, place: u32) -> bool {
        self.0.load(Relaxed) >> place & 1 != 0
    }
}

impl Waiters {
    /// Puts this thread on the roll and gives its place, unless its event has come.
    pub fn join(&mut self, roll: &Roll, protocol: &mut Protocol, event: Awaited) -> Option<u32> {
        static THREADS: AtomicU32 = AtomicU32::new(0);
        thread_local!(static PLACE: u32 = THREADS.fetch_add(1, Relaxed) % PLACES);
        if protocol.has_come(event) {
            return None;
        }
        let place = PLACE.with(|place| *place);
        self.0.resize(PLACES as usize, Awaited::Nothing);
        self.0[place as usize] = event;
        roll.0.store(roll.0.load(Relaxed) | 1 << place, Relaxed);
        Some(place)
    }

    /// Takes those off the roll whose events have come.
    #[inline(never)]
    pub fn call(&self, roll: &Roll, protocol: &mut Protocol) {
        let before = roll.0.load(Relaxed);
        let (mut rest, mut after) = (before, before);
        while rest != 0 {
            let place = rest.trailing_zeros();
            rest &= rest - 1;
            after ^= u64::from(protocol.has_come(self.0[place as usize])) << place;
        }
        if after != before {
            roll.0.store(after, Relaxed);
        }
    }
}
