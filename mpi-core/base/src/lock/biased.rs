//! A lock that costs no atomic instruction for as long as one thread has it to itself, if only for a turn.
//!
//! That thread, the owner, marks its stays with plain stores. Any other thread takes the mutex and *recalls* the bias.
//! An owner that keeps coming sees that, and hands it back. Otherwise the other has the kernel fence all threads, which
//! stands in for the fences that the owner left out, and waits for the stay to end.
//!
//! ```text
//!          an operation             another thread             the owner, or the fence
//! nobody ───────────────> an owner ────────────────> recalled ─────────────────────────> everybody: the mutex
//!    ^   its thread ends  │   ^  │        it has the bias for a turn, and begins to wait     ^   │
//!    └────────────────────┘   │  └───────────────────────────────────────────────────────────┘   │
//!                             └───────────────── a `Streak` of operations ───────────────────────┘
//! ```
//!
//! A former owner may have seen its name just before it lost the bias, and set its mark at any later time. So each
//! thread has a mark of its own, its *seat*, until it ends.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic;

use super::mark::{Mark, Pulse, Stay};
use super::streak::Streak;
use super::sync::{self, AtomicUsize, GRACE, Ordering::*, SEATS, SPINS, nanoseconds, this_thread};
use super::turns::{Apart, Turns, Vigil};

/// Any other owner is a thread's number times `SEATS`, plus its seat.
const NOBODY: usize = 0;
const EVERYBODY: usize = 1;
/// It is added to such an owner.
const RECALLED: usize = 1 << (usize::BITS - 1);

/// A mutex that is biased to a thread that uses it alone.
#[repr(C)]
pub struct BiasedLock<T> {
    bias: Apart<Bias>,
    /// By seat. Each is written by its thread alone.
    marks: [Mark; SEATS],
    mutex: Apart<Mutex>,
    turns: Turns,
    /// The one thread that has ever taken it, if there is just one.
    sole_user: atomic::AtomicUsize,
    /// The thread in each seat, or zero. It takes the mutex to sit down.
    seats: [atomic::AtomicUsize; SEATS],
    value: Apart<UnsafeCell<T>>,
}

struct Bias {
    /// Only the holder of the mutex makes it name a thread.
    owner: AtomicUsize,
    /// Whether threads take turns. An owner then has the bias for its turn.
    is_shared: atomic::AtomicBool,
}

struct Mutex {
    mark: Mark,
    streak: Streak,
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
    /// On the owner's mark, or on that of the mutex.
    _stay: Stay<'a>,
}

impl<T> BiasedLock<T> {
    /// A lock that no thread owns yet.
    pub const fn new(value: T) -> Self {
        Self {
            bias: Apart(Bias { owner: AtomicUsize::new(NOBODY), is_shared: atomic::AtomicBool::new(false) }),
            marks: [const { Mark::new() }; SEATS],
            mutex: Apart(Mutex { mark: Mark::new(), streak: Streak::new() }),
            turns: Turns::new(),
            sole_user: atomic::AtomicUsize::new(NOBODY),
            seats: [const { atomic::AtomicUsize::new(0) }; SEATS],
            value: Apart(UnsafeCell::new(value)),
        }
    }

    #[inline(always)]
    fn owner(&self) -> &AtomicUsize {
        &self.bias.0.owner
    }

    /// Whether threads now take turns at it.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.bias.0.is_shared.load(Relaxed)
    }

    /// Whether more than one thread has ever taken it.
    pub fn was_shared(&self) -> bool {
        self.sole_user.load(Relaxed) == EVERYBODY
    }

    /// Whether this thread can take it without getting in the way of another.
    pub fn is_at_hand(&self) -> bool {
        let owner = self.owner().load(Relaxed);
        owner == NOBODY || owner / SEATS == this_thread()
    }

    /// Whether threads take turns at it, and another keeps taking it. A `vigil` notices within microseconds when that ends.
    pub fn is_attended(&self, vigil: &mut Vigil) -> bool {
        let was_last = || self.mutex.0.streak.thread() == this_thread();
        self.is_shared() && self.turns.is_attended(vigil, was_last, || self.pulse())
    }

    fn pulse(&self) -> Pulse {
        Pulse::of([&self.mutex.0.mark, &self.marks[self.owner().load(Relaxed) % SEATS]])
    }

    /// Lets other threads in at once, if this one has the turn.
    pub fn end_turn(&self) {
        if self.is_shared() {
            self.hand_back(EVERYBODY);
        }
        self.turns.end_turn(this_thread());
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&self) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, _stay: self.enter(None) })
    }

    /// Takes the lock to start an operation. Only this gives the bias, so a thread that merely polls never takes it from
    /// one that works. `prepare` is called before it may, and must see to it that the thread will [`resign`](Self::resign).
    #[inline(always)]
    pub fn lock_for_operation(&self, prepare: fn()) -> BiasedGuard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| BiasedGuard { lock: self, _stay: self.enter(Some(prepare)) })
    }

    /// Takes the lock if it is biased to this thread.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<BiasedGuard<'_, T>> {
        let owner = self.owner().load(Relaxed);
        if owner / SEATS == this_thread()
            && let Some(stay) = self.marks[owner % SEATS].set_own()
        {
            sync::light_fence();
            if self.owner().load(Relaxed) == owner {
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
        let (is_mutex, streak) = (|| self.owner().load(Acquire) == EVERYBODY, &self.mutex.0.streak);
        let stay = is_mutex().then(|| self.try_take_mutex(this_thread()))??;
        (is_mutex() && !streak.is_due()).then(|| {
            streak.count_operation();
            BiasedGuard { lock: self, _stay: stay }
        })
    }

    #[inline(always)]
    fn try_take_mutex(&self, me: usize) -> Option<Stay<'_>> {
        let stay = self.turns.admits(me).then(|| self.mutex.0.mark.try_take())??;
        self.mutex.0.streak.note_stay(me);
        Some(stay)
    }

    fn take_mutex(&self, me: usize) -> Stay<'_> {
        if let Some(stay) = self.try_take_mutex(me) {
            return stay;
        }
        self.turns.note_collision(me, || self.pulse());
        let (Mutex { mark, streak }, mut tries) = (&self.mutex.0, 0u32);
        loop {
            if !mark.is_set()
                && let Some(stay) = mark.try_take()
            {
                streak.note_stay(me);
                return stay;
            }
            sync::back_off(tries);
            tries = tries.saturating_add(1);
            // It has had no turn, or has been taken for gone while it was off its CPU.
            if tries > SPINS && !self.turns.is_turn_of(me) {
                self.turns.await_turn(me, || self.pulse());
                tries = SPINS;
            }
        }
    }

    /// The way in for a thread that is not the owner.
    #[cold]
    #[inline(never)]
    fn enter(&self, prepare: Option<fn()>) -> Stay<'_> {
        let me = this_thread();
        assert!(self.hand_back(EVERYBODY), "MPI was called from inside MPI, as by a signal handler");
        // It may take the dynamic loader's lock, under which another thread may call MPI.
        if let Some(prepare) = prepare {
            prepare();
        }
        let stay = self.take_mutex(me);
        let owner = self.owner().load(Acquire);
        if owner > EVERYBODY {
            self.recall(owner);
        }
        match self.sole_user.load(Relaxed) {
            NOBODY => self.sole_user.store(me, Relaxed),
            user if user != me && user != EVERYBODY => self.sole_user.store(EVERYBODY, Relaxed),
            _ => {}
        }
        prepare.and_then(|_| self.take_bias(me, owner == NOBODY)).unwrap_or(stay)
    }

    /// Ends the bias of another thread, under the mutex.
    fn recall(&self, owner: usize) {
        let (recalled, mark) = (owner + RECALLED, &self.marks[owner % SEATS]);
        self.bias.0.is_shared.store(true, Relaxed);
        _ = self.owner().compare_exchange(owner, recalled, SeqCst, Acquire);
        let (mut last_seen, mut tries) = (nanoseconds(), 0u32);
        let is_kept = || self.owner().load(Acquire) == recalled;
        while nanoseconds() - last_seen < GRACE && is_kept() {
            if mark.is_set() {
                sync::back_off(tries);
                (last_seen, tries) = (nanoseconds(), tries.saturating_add(1));
            }
        }
        let is_forced = is_kept();
        if is_forced {
            sync::heavy_fence();
            while mark.is_set() {
                sync::yield_now();
            }
        }
        self.mutex.0.streak.note_recall(is_forced);
        self.owner().swap(EVERYBODY, AcqRel);
    }

    /// Gives up the bias, if this thread has it. False within a stay of the owner's, where that cannot be done.
    fn hand_back(&self, heir: usize) -> bool {
        let is_mine = |owner: usize| (owner & !RECALLED) / SEATS == this_thread();
        let mut owner = self.owner().load(Relaxed);
        while is_mine(owner) && !self.marks[owner % SEATS].is_set() {
            owner = self.owner().compare_exchange(owner, heir, Release, Relaxed).err().unwrap_or(heir);
        }
        !is_mine(owner)
    }

    /// Counts an operation under the mutex, and begins it as the owner if it earns the bias, or if that `is_free`.
    fn take_bias(&self, me: usize, is_free: bool) -> Option<Stay<'_>> {
        let streak = &self.mutex.0.streak;
        let is_due = streak.is_due();
        streak.count_operation();
        let seat = (is_free || is_due).then(|| self.take_seat(me))??;
        let is_alone = is_free || (streak.is_long() && !self.turns.is_watched());
        if is_alone {
            self.turns.end_turn(me);
        } else if !self.turns.claim(me) {
            return None;
        }
        let stay = self.marks[seat].set_own()?;
        self.bias.0.is_shared.store(!is_alone, Relaxed);
        self.owner().store(me * SEATS + seat, Relaxed);
        Some(stay)
    }

    fn seat_of(&self, thread: usize) -> Option<usize> {
        self.seats.iter().position(|seat| seat.load(Acquire) == thread)
    }

    /// The seat of a thread that is to get the bias, if it can.
    fn take_seat(&self, thread: usize) -> Option<usize> {
        self.seat_of(thread).or_else(|| {
            let seat = self.seat_of(0).filter(|_| sync::prepare_heavy_fence())?;
            self.seats[seat].store(thread, Relaxed);
            Some(seat)
        })
    }

    /// Gives up this thread's seat, and the bias if it has that. The next thread then gets it at no cost.
    pub fn resign(&self) {
        self.end_turn();
        // A thread may call `exit` from within.
        if self.hand_back(NOBODY)
            && let Some(seat) = self.seat_of(this_thread())
        {
            self.seats[seat].store(0, Release);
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
        unsafe { &*self.lock.value.0.get() }
    }
}

impl<T> DerefMut for BiasedGuard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.0.get() }
    }
}
