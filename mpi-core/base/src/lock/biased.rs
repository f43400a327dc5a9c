//! A lock that costs no atomic instruction for as long as one thread has it to itself.
//!
//! That thread, the owner, marks its stays with plain stores. Any other thread ends the privilege: it has the kernel
//! fence all threads, which stands in for the fences that the owner left out, and waits for the stay to end.
//!
//! ```text
//!            an operation                 another thread
//! nobody ───────────────────> an owner ───────────────────> everybody: a mutex
//!    ^      its thread ends     │   ^   many operations in a row     │
//!    └──────────────────────────┘   └────────────────────────────────┘
//! ```
//!
//! A former owner may have seen its name just before it lost the bias, and store its mark at any later time. So each
//! thread has a mark of its own, its *seat*, until it ends.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

use super::Guarded;
use super::sync::{self, AtomicBool, AtomicUsize, MutexGuard, Ordering::*, SEATS, STREAK, this_thread};

/// Any other owner is a thread's number times `SEATS`, plus its seat.
const NOBODY: usize = 0;
const EVERYBODY: usize = 1;

/// A mutex that is biased to a thread that uses it alone.
#[repr(C)]
pub struct BiasedLock<T> {
    owner: Apart<AtomicUsize>,
    /// By seat. Each is written by its thread alone.
    inside: [AtomicBool; SEATS],
    was_shared: AtomicBool,
    mutex: Guarded<Turns>,
    value: UnsafeCell<T>,
}

/// Other threads ask who the owner is, and must not take the line of its mark away by that.
#[repr(align(128))]
struct Apart<T>(T);

struct Turns {
    /// The thread in each seat, or zero.
    seats: [usize; SEATS],
    /// The last thread to take the mutex, and its operations since any other has.
    last: usize,
    streak: u32,
}

// SAFETY: one guard exists at a time, and each begins after the one before has ended.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// The lock is held for as long as this lives.
pub struct BiasedGuard<'a, T> {
    lock: &'a BiasedLock<T>,
    hold: Hold<'a>,
}

enum Hold<'a> {
    Mark(&'a AtomicBool),
    Turn { _mutex: MutexGuard<'a, Turns> },
}

impl<T> BiasedLock<T> {
    /// A lock that no thread owns yet.
    pub const fn new(value: T) -> Self {
        Self {
            owner: Apart(AtomicUsize::new(NOBODY)),
            inside: [const { AtomicBool::new(false) }; SEATS],
            was_shared: AtomicBool::new(false),
            mutex: Guarded::new(Turns { seats: [0; SEATS], last: 0, streak: 0 }),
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
        self.was_shared.load(Relaxed)
    }

    /// Whether this thread can take it without getting in the way of another.
    pub fn is_at_hand(&self) -> bool {
        let owner = self.owner.0.load(Relaxed);
        owner == NOBODY || owner / SEATS == this_thread()
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, hold: self.take_turn(None) })
    }

    /// Takes the lock to start an operation. Only that earns the bias, so a thread that merely polls never takes it from
    /// one that works. `prepare` is called before it may, and must see to it that the thread will [`resign`](Self::resign).
    #[inline(always)]
    pub fn lock_for_operation(&self, prepare: fn()) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, hold: self.take_turn(Some(prepare)) })
    }

    /// Takes the lock if it is biased to this thread.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<BiasedGuard<'_, T>> {
        let owner = self.owner.0.load(Relaxed);
        let mark = &self.inside[owner % SEATS];
        if owner / SEATS == this_thread() && !mark.load(Relaxed) {
            mark.store(true, Relaxed);
            sync::light_fence();
            if self.owner.0.load(Relaxed) == owner {
                return Some(BiasedGuard { lock: self, hold: Hold::Mark(mark) });
            }
            mark.store(false, Release);
        }
        None
    }

    #[cold]
    #[inline(never)]
    fn take_turn(&self, prepare: Option<fn()>) -> Hold<'_> {
        let me = this_thread();
        assert!(self.owner.0.load(Relaxed) / SEATS != me, "MPI was called from inside MPI, as by a signal handler");
        // It may take the dynamic loader's lock, under which another thread may call MPI.
        if let Some(prepare) = prepare {
            prepare();
        }
        let mut turns = sync::lock_after_others(&self.mutex);
        let owner = self.owner.0.load(Relaxed);
        if owner > EVERYBODY {
            self.owner.0.store(EVERYBODY, SeqCst);
            sync::heavy_fence();
            while self.inside[owner % SEATS].load(Acquire) {
                sync::yield_now();
            }
        }
        if turns.last != me {
            self.was_shared.store(turns.last != 0, Relaxed);
            (turns.last, turns.streak) = (me, 0);
        }
        if prepare.is_some() {
            turns.streak += 1;
            if (owner == NOBODY || turns.streak == STREAK)
                && let Some(seat) = turns.seat(me)
            {
                self.inside[seat].store(true, Relaxed);
                self.owner.0.store(me * SEATS + seat, Relaxed);
                return Hold::Mark(&self.inside[seat]);
            }
        }
        Hold::Turn { _mutex: turns }
    }

    /// Gives up this thread's seat, and the bias if it has that. The next thread then gets it at no cost.
    pub fn resign(&self) {
        let (me, owner) = (this_thread(), self.owner.0.load(Relaxed));
        // A thread may call `exit` from within.
        let Some(mut turns) =
            self.mutex.try_lock().filter(|_| owner / SEATS != me || !self.inside[owner % SEATS].load(Relaxed))
        else {
            return;
        };
        if self.owner.0.load(Relaxed) / SEATS == me {
            self.owner.0.store(NOBODY, Relaxed);
        }
        if let Some(seat) = turns.seats.iter().position(|&it| it == me).filter(|&seat| !self.inside[seat].load(Relaxed))
        {
            turns.seats[seat] = 0;
        }
    }
}

impl Turns {
    /// The seat of a thread that is to get the bias, if it can.
    fn seat(&mut self, thread: usize) -> Option<usize> {
        self.streak = 0;
        let find = |wanted| self.seats.iter().position(|&it| it == wanted);
        let seat = find(thread).or_else(|| find(0)).filter(|_| sync::prepare_heavy_fence())?;
        self.seats[seat] = thread;
        Some(seat)
    }
}

impl<T> Drop for BiasedGuard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Hold::Mark(mark) = self.hold {
            mark.store(false, Release);
        }
    }
}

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
