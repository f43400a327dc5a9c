//! Threads that collide at a lock take turns of many stays each.
//!
//! What a lock guards moves to the cache of each thread that takes it, and that costs as much as dozens of calls. So a
//! thread that finds the lock held claims a *turn*, and no other slips in between its stays. The turn ends when that
//! thread begins to wait, has stopped coming, or has had a quantum.
//!
//! Nothing here excludes. The turn is advice, so a race on it costs time and nothing else.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::mark::Pulse;
use super::sync::{QUANTUM, nanoseconds};

/// In place of a thread.
const NOBODY: usize = 0;
/// In nanoseconds. Each look at the stays costs their thread a cache miss, so the time between looks doubles.
/// The first is long enough for that thread to get its line back from another die.
const FIRST_INTERVAL: u64 = 1000;
const LONGEST_INTERVAL: u64 = 4000;
/// How many collisions after a turn begin none. A turn costs a few cache misses, so it must be worth those.
const SHORT_RESPITE: u32 = 4;
/// The same after a thread has left in the middle of its turn, as to compute. That keeps the next waiting for an interval.
const LONG_RESPITE: u32 = 32;

/// Other threads read it, and must not take a line away by that which its writer needs more often.
#[repr(align(128))]
pub(super) struct Apart<T>(pub T);

pub(super) struct Turns {
    /// The thread whose turn it is.
    turn: Apart<AtomicUsize>,
    /// When another thread has last looked at the stays.
    last_look: AtomicU64,
    /// How many more collisions begin no turn.
    respite: AtomicU32,
}

/// What a thread has seen of the stays of others.
#[derive(Default)]
pub struct Vigil {
    pulse: Option<Pulse>,
    interval: u64,
    next_look: u64,
}

impl Turns {
    pub const fn new() -> Self {
        Self { turn: Apart(AtomicUsize::new(NOBODY)), last_look: AtomicU64::new(0), respite: AtomicU32::new(0) }
    }

    /// False while it is the turn of another thread.
    #[inline(always)]
    pub fn admits(&self, thread: usize) -> bool {
        let turn = self.turn.0.load(Relaxed);
        turn == NOBODY || turn == thread
    }

    pub fn is_turn_of(&self, thread: usize) -> bool {
        self.turn.0.load(Relaxed) == thread
    }

    /// Gives a thread the turn, unless another has it.
    pub fn claim(&self, thread: usize) -> bool {
        self.is_turn_of(thread) || self.turn.0.compare_exchange(NOBODY, thread, Relaxed, Relaxed).is_ok()
    }

    /// For a thread that has not got in at once. `pulse` reads the marks of the lock.
    pub fn note_collision(&self, thread: usize, pulse: impl Fn() -> Pulse) {
        match self.respite.load(Relaxed).checked_sub(1) {
            Some(rest) if self.is_turn_of(NOBODY) => self.respite.store(rest, Relaxed),
            _ => self.await_turn(thread, pulse),
        }
    }

    /// Waits for the end of another thread's turn. The next is this one's, unless the other has gone.
    pub fn await_turn(&self, thread: usize, pulse: impl Fn() -> Pulse) {
        let (mut vigil, mut holder, mut since) = (Vigil::default(), NOBODY, 0);
        loop {
            let (turn, now) = (self.turn.0.load(Relaxed), nanoseconds());
            if std::mem::replace(&mut holder, turn) != turn {
                since = now;
            }
            if turn == NOBODY || turn == thread || now - since >= QUANTUM {
                if self.turn.0.compare_exchange(turn, thread, Relaxed, Relaxed).is_ok() {
                    return;
                }
            } else if !self.is_in_use(&mut vigil, now, &pulse) {
                return self.respite.store(LONG_RESPITE, Relaxed);
            }
            std::hint::spin_loop();
        }
    }

    /// Ends the turn of a thread, if it has that.
    pub fn end_turn(&self, thread: usize) {
        if self.is_turn_of(thread) {
            self.respite.store(SHORT_RESPITE, Relaxed);
            _ = self.turn.0.compare_exchange(thread, NOBODY, Relaxed, Relaxed);
        }
    }

    /// Whether another thread keeps taking the lock. `was_last` says if the last stay was that of the one which asks.
    pub fn is_attended(&self, vigil: &mut Vigil, was_last: impl Fn() -> bool, pulse: impl Fn() -> Pulse) -> bool {
        let now = vigil.pulse.map(|_| nanoseconds());
        if now.is_none_or(|now| now >= vigil.next_look) && was_last() {
            *vigil = Vigil::default();
            return false;
        }
        self.is_in_use(vigil, now.unwrap_or_else(nanoseconds), pulse)
    }

    /// False if a look is due, and shows that no stay has begun since the last one or is going on. That ends the turn.
    fn is_in_use(&self, vigil: &mut Vigil, now: u64, pulse: impl Fn() -> Pulse) -> bool {
        if now < vigil.next_look {
            return true;
        }
        let (turn, pulse) = (self.turn.0.load(Relaxed), pulse());
        self.last_look.store(now, Relaxed);
        if vigil.pulse.replace(pulse) == Some(pulse) && !pulse.is_set {
            *vigil = Vigil::default();
            if turn != NOBODY {
                self.end_turn(turn);
            }
            return false;
        }
        vigil.interval = (2 * vigil.interval).clamp(FIRST_INTERVAL, LONGEST_INTERVAL);
        vigil.next_look = now + vigil.interval;
        true
    }

    /// Whether another thread still waits for the turn, or for what its holder does.
    pub fn is_watched(&self) -> bool {
        nanoseconds().saturating_sub(self.last_look.load(Relaxed)) < QUANTUM
    }
}
