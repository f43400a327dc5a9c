//! A lock that costs no atomic instruction for as long as one thread has it to itself.
//!
//! That thread, the owner, marks its stays with plain stores. Any other thread ends the privilege: it has the kernel
//! fence all threads, which stands in for the fences that the owner left out, and waits for the stay to end.
//!
//! ```text
//!            an operation                 another thread
//! nobody ───────────────────> an owner ───────────────────> everybody: `Turns`
//!    ^      its thread ends     │   ^   many operations in a row     │
//!    └──────────────────────────┘   └────────────────────────────────┘
//! ```
//!
//! A former owner may have seen its name just before it lost the bias, and store its mark at any later time. So each
//! thread has a mark of its own, its *seat*, until it ends.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic;

use super::sync::{self, AtomicBool, AtomicUsize, Ordering::*, SEATS, STREAK, this_thread};
use super::turns::{Apart, Stay, Turns, Vigil};

/// Any other owner is a thread's number times `SEATS`, plus its seat.
const NOBODY: usize = 0;
const EVERYBODY: usize = 1;

/// A mutex that is biased to a thread that uses it alone.
#[repr(C)]
pub struct BiasedLock<T> {
    owner: Apart<AtomicUsize>,
    /// By seat. Each is written by its thread alone.
    inside: [AtomicBool; SEATS],
    turns: Turns,
    /// The one thread that has ever taken it, if there is just one.
    sole_user: atomic::AtomicUsize,
    /// The thread in each seat, or zero. They change only under the mutex.
    seats: [atomic::AtomicUsize; SEATS],
    value: UnsafeCell<T>,
}

// SAFETY: one guard exists at a time, and each begins after the one before has ended.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// The lock is held for as long as this lives. It stays with its thread:
///
/// ```compile_fail,E0277
/// let lock = mpi_base::BiasedLock::new(0);
/// let guard = lock.lock();
/// std::thread::scope(|scope| _ = scope.spawn(move || drop(guard)));
/// ```
pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// The owner's mark, or the flag of the mutex.
    _stay: Stay<'a>,
}

impl<T> BiasedLock<T> {
    /// A lock that no thread owns yet.
    pub const fn new(value: T) -> Self {
        Self {
            owner: Apart(AtomicUsize::new(NOBODY)),
            inside: [const { AtomicBool::new(false) }; SEATS],
            turns: Turns::new(),
            sole_user: atomic::AtomicUsize::new(NOBODY),
            seats: [const { atomic::AtomicUsize::new(0) }; SEATS],
            value: UnsafeCell::new(value),
        }
    }

    /// Whether threads now take turns at it.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.owner.0.load(Relaxed) == EVERYBODY
    }

    /// Whether more than one thread has ever taken it.
    pub fn was_shared(&self) -> bool {
        self.sole_user.load(Relaxed) == EVERYBODY
    }

    /// Whether this thread can take it without getting in the way of another.
    pub fn is_at_hand(&self) -> bool {
        let owner = self.owner.0.load(Relaxed);
        owner == NOBODY || owner / SEATS == this_thread()
    }

    /// Whether threads take turns at it, and another keeps taking it. A `vigil` notices within microseconds when that ends.
    pub fn is_attended(&self, vigil: &mut Vigil) -> bool {
        self.is_shared() && self.turns.is_attended(this_thread(), vigil)
    }

    /// Lets other threads in at once, if this one has the turn.
    pub fn end_turn(&self) {
        self.turns.end_turn(this_thread());
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, _stay: self.take_mutex(None) })
    }

    /// Takes the lock to start an operation. Only this gives the bias, so a thread that merely polls never takes it from
    /// one that works. `prepare` is called before it may, and must see to it that the thread will [`resign`](Self::resign).
    #[inline(always)]
    pub fn lock_for_operation(&self, prepare: fn()) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, _stay: self.take_mutex(Some(prepare)) })
    }

    /// Takes the lock if it is biased to this thread.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<BiasedGuard<'_, T>> {
        let owner = self.owner.0.load(Relaxed);
        let mark = &self.inside[owner % SEATS];
        if owner / SEATS == this_thread() && !mark.load(Relaxed) {
            mark.store(true, Relaxed);
            let stay = Stay::of(mark);
            sync::light_fence();
            if self.owner.0.load(Relaxed) == owner {
                return Some(BiasedGuard { lock: self, _stay: stay });
            }
        }
        None
    }

    /// Takes the lock, unless this thread would have to wait, or to change the bias.
    #[inline(always)]
    pub fn lock_at_once(&self) -> Option<BiasedGuard<'_, T>> {
        if let Some(guard) = self.lock_if_owner() {
            return Some(guard);
        }
        unlikely();
        let stay = self.is_shared().then(|| self.turns.try_enter(this_thread()))??;
        // At the end of a streak, the next operation asks for the bias.
        let streak = self.turns.streak().load(Relaxed);
        (self.is_shared() && streak < STREAK).then(|| {
            self.turns.streak().store(streak + 1, Relaxed);
            BiasedGuard { lock: self, _stay: stay }
        })
    }

    #[cold]
    #[inline(never)]
    fn take_mutex(&self, prepare: Option<fn()>) -> Stay<'_> {
        let me = this_thread();
        assert!(self.owner.0.load(Relaxed) / SEATS != me, "MPI was called from inside MPI, as by a signal handler");
        // It may take the dynamic loader's lock, under which another thread may call MPI.
        if let Some(prepare) = prepare {
            prepare();
        }
        let stay = self.turns.enter(me);
        let owner = self.owner.0.load(Relaxed);
        if owner > EVERYBODY {
            self.owner.0.store(EVERYBODY, SeqCst);
            sync::heavy_fence();
            while self.inside[owner % SEATS].load(Acquire) {
                sync::yield_now();
            }
        }
        match self.sole_user.load(Relaxed) {
            NOBODY => self.sole_user.store(me, Relaxed),
            user if user != me && user != EVERYBODY => self.sole_user.store(EVERYBODY, Relaxed),
            _ => {}
        }
        if prepare.is_some()
            && (owner == NOBODY || self.ends_streak())
            && let Some(seat) = self.take_seat(me)
        {
            self.turns.end_turn(me);
            self.inside[seat].store(true, Relaxed);
            self.owner.0.store(me * SEATS + seat, Relaxed);
            return Stay::of(&self.inside[seat]);
        }
        stay
    }

    /// Counts an operation under the mutex. True if it earns the bias.
    fn ends_streak(&self) -> bool {
        let streak = self.turns.streak().load(Relaxed) + 1;
        self.turns.streak().store(if streak < STREAK { streak } else { 0 }, Relaxed);
        streak >= STREAK && !self.turns.is_watched()
    }

    fn seat_of(&self, thread: usize) -> Option<usize> {
        self.seats.iter().position(|seat| seat.load(Relaxed) == thread)
    }

    /// The seat of a thread that is to get the bias, if it can.
    fn take_seat(&self, thread: usize) -> Option<usize> {
        let seat = self.seat_of(thread).or_else(|| self.seat_of(0)).filter(|_| sync::prepare_heavy_fence())?;
        self.seats[seat].store(thread, Relaxed);
        Some(seat)
    }

    /// Gives up this thread's seat, and the bias if it has that. The next thread then gets it at no cost.
    pub fn resign(&self) {
        let me = this_thread();
        self.turns.end_turn(me);
        let Some(_stay) = self.turns.try_hold() else { return };
        // A thread may call `exit` from within.
        if let Some(seat) = self.seat_of(me).filter(|&seat| !self.inside[seat].load(Relaxed)) {
            if self.owner.0.load(Relaxed) / SEATS == me {
                self.owner.0.store(NOBODY, Relaxed);
            }
            self.seats[seat].store(0, Relaxed);
        }
    }
}

/// Has the compiler lay the code that follows out of the way.
#[cold]
#[inline(always)]
fn unlikely() {}

impl<T> Deref for BiasedGuard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}
