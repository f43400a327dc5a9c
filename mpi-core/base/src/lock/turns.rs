//! A mutex at which threads that collide take turns of many stays each.
//!
//! What a lock guards moves to the cache of each thread that takes it, and that costs as much as dozens of calls. So a
//! thread that finds the mutex held claims a *turn*, and no other slips in between its stays. The turn ends when that
//! thread begins to wait, has stopped coming, or has had a quantum.
//!
//! Only `is_held` excludes. The turn is advice, so a race on it costs time and nothing else.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use super::sync::{self, AtomicBool, Ordering::*, QUANTUM, SPINS, nanoseconds};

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
    stays: Apart<Stays>,
}

struct Stays {
    is_held: AtomicBool,
    /// Wrapping.
    count: AtomicU32,
    /// The thread of the last one, and its operations since any other has had one.
    last: AtomicUsize,
    streak: AtomicU32,
    /// When another thread has last looked at these.
    last_look: AtomicU64,
    /// How many more collisions begin no turn.
    respite: AtomicU32,
}

/// A flag that has been set, and is cleared as this goes. It never leaves its thread, whose next stay may be ordered after
/// it by nothing else.
pub(super) struct Stay<'a>(&'a AtomicBool, PhantomData<*mut ()>);

/// What a thread has seen of the stays of others.
#[derive(Default)]
pub struct Vigil {
    count: Option<u32>,
    interval: u64,
    next_look: u64,
}

impl Turns {
    pub const fn new() -> Self {
        let stays = Stays {
            is_held: AtomicBool::new(false),
            count: AtomicU32::new(0),
            last: AtomicUsize::new(NOBODY),
            streak: AtomicU32::new(0),
            last_look: AtomicU64::new(0),
            respite: AtomicU32::new(0),
        };
        Self { turn: Apart(AtomicUsize::new(NOBODY)), stays: Apart(stays) }
    }

    /// Takes the mutex, unless it is held. That does not count as a stay.
    #[inline(always)]
    pub fn try_hold(&self) -> Option<Stay<'_>> {
        let is_held = &self.stays.0.is_held;
        is_held.compare_exchange(false, true, Acquire, Relaxed).ok().map(|_| Stay::of(is_held))
    }

    /// Begins a stay of a thread, unless that would have to wait.
    #[inline(always)]
    pub fn try_enter(&self, thread: usize) -> Option<Stay<'_>> {
        let turn = self.turn.0.load(Relaxed);
        (turn == NOBODY || turn == thread).then(|| self.try_hold())?.inspect(|_| self.count_stay(thread))
    }

    /// Begins a stay of a thread.
    pub fn enter(&self, thread: usize) -> Stay<'_> {
        if let Some(stay) = self.try_enter(thread) {
            return stay;
        }
        let respite = &self.stays.0.respite;
        match respite.load(Relaxed).checked_sub(1) {
            Some(rest) if self.turn.0.load(Relaxed) == NOBODY => respite.store(rest, Relaxed),
            _ => self.await_turn(thread),
        }
        let mut tries = 0u32;
        loop {
            if !self.stays.0.is_held.load(Relaxed)
                && let Some(stay) = self.try_hold()
            {
                self.count_stay(thread);
                return stay;
            }
            sync::back_off(tries);
            tries = tries.saturating_add(1);
            // It has had no turn, or has been taken for gone while it was off its CPU.
            if tries > SPINS && self.turn.0.load(Relaxed) != thread {
                self.await_turn(thread);
                tries = SPINS;
            }
        }
    }

    #[inline(always)]
    fn count_stay(&self, thread: usize) {
        let Stays { count, last, streak, .. } = &self.stays.0;
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
        if last.load(Relaxed) != thread {
            last.store(thread, Relaxed);
            streak.store(0, Relaxed);
        }
    }

    /// The operations that the thread of this stay has started in a row. Its caller counts them.
    #[inline(always)]
    pub fn streak(&self) -> &AtomicU32 {
        &self.stays.0.streak
    }

    /// Waits for the end of another thread's turn. The next is this one's, unless the other has gone.
    fn await_turn(&self, thread: usize) {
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
            } else if !self.is_in_use(&mut vigil, now) {
                return self.stays.0.respite.store(LONG_RESPITE, Relaxed);
            }
            std::hint::spin_loop();
        }
    }

    /// Ends the turn of a thread, if it has that.
    pub fn end_turn(&self, thread: usize) {
        if self.turn.0.load(Relaxed) == thread {
            self.stays.0.respite.store(SHORT_RESPITE, Relaxed);
            _ = self.turn.0.compare_exchange(thread, NOBODY, Relaxed, Relaxed);
        }
    }

    /// Whether a thread other than this one keeps taking the mutex.
    pub fn is_attended(&self, thread: usize, vigil: &mut Vigil) -> bool {
        let now = vigil.count.map(|_| nanoseconds());
        if now.is_none_or(|now| now >= vigil.next_look) && self.stays.0.last.load(Relaxed) == thread {
            *vigil = Vigil::default();
            return false;
        }
        self.is_in_use(vigil, now.unwrap_or_else(nanoseconds))
    }

    /// False if a look is due, and shows that no stay has begun since the last one or is going on. That ends the turn.
    fn is_in_use(&self, vigil: &mut Vigil, now: u64) -> bool {
        if now < vigil.next_look {
            return true;
        }
        let (Stays { is_held, count, last_look, .. }, turn) = (&self.stays.0, self.turn.0.load(Relaxed));
        last_look.store(now, Relaxed);
        let count = Some(count.load(Relaxed));
        if std::mem::replace(&mut vigil.count, count) == count && !is_held.load(Relaxed) {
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
        nanoseconds().saturating_sub(self.stays.0.last_look.load(Relaxed)) < QUANTUM
    }
}

impl<'a> Stay<'a> {
    #[inline(always)]
    pub fn of(flag: &'a AtomicBool) -> Self {
        Self(flag, PhantomData)
    }
}

impl Drop for Stay<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}
