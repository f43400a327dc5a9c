//! A lock that costs no atomic instruction for as long as only one thread has ever taken it.
//!
//! That thread marks its stays with plain stores. The first other thread ends the privilege for good: it has the
//! kernel fence all threads, which stands in for the fences that the owner left out, and waits for the stay to end.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

use super::Guarded;
use super::sync::{self, AtomicBool, AtomicUsize, MutexGuard, Ordering::*, this_thread};

const NOBODY: usize = 0;
const EVERYBODY: usize = 1;

/// A mutex that is biased to the first thread that takes it.
pub struct BiasedLock<T> {
    owner: AtomicUsize,
    /// Written by the owner alone.
    owner_inside: AtomicBool,
    mutex: Guarded<()>,
    value: UnsafeCell<T>,
}

// SAFETY: one guard exists at a time, and each begins after the one before has ended.
unsafe impl<T: Send> Sync for BiasedLock<T> {}

/// The lock is held for as long as this lives.
pub struct Guard<'a, T> {
    lock: &'a BiasedLock<T>,
    /// `None` for the owner.
    turn: Option<MutexGuard<'a, ()>>,
}

impl<T> BiasedLock<T> {
    /// A lock that no thread owns yet.
    pub const fn new(value: T) -> Self {
        let (owner, owner_inside) = (AtomicUsize::new(NOBODY), AtomicBool::new(false));
        Self { owner, owner_inside, mutex: Guarded::new(()), value: UnsafeCell::new(value) }
    }

    /// Whether more than one thread has taken the lock.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.owner.load(Relaxed) == EVERYBODY
    }

    /// Takes the lock.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        self.lock_if_owner().unwrap_or_else(|| Guard { lock: self, turn: self.take_turn(this_thread()) })
    }

    /// Takes the lock if it is still this thread's alone.
    #[inline(always)]
    pub fn lock_if_owner(&self) -> Option<Guard<'_, T>> {
        let me = this_thread();
        if self.owner.load(Relaxed) == me && !self.owner_inside.load(Relaxed) {
            self.owner_inside.store(true, Relaxed);
            sync::light_fence();
            if self.owner.load(Relaxed) == me {
                return Some(Guard { lock: self, turn: None });
            }
            self.owner_inside.store(false, Release);
        }
        None
    }

    #[cold]
    #[inline(never)]
    fn take_turn(&self, me: usize) -> Option<MutexGuard<'_, ()>> {
        assert!(self.owner.load(Relaxed) != me, "MPI was called from inside MPI, as by a signal handler");
        let turn = self.mutex.lock();
        match self.owner.load(Relaxed) {
            EVERYBODY => {}
            NOBODY if sync::prepare_heavy_fence() => {
                self.owner_inside.store(true, Relaxed);
                self.owner.store(me, Relaxed);
                return None;
            }
            NOBODY => self.owner.store(EVERYBODY, Relaxed),
            _ => {
                self.owner.store(EVERYBODY, SeqCst);
                sync::heavy_fence();
                while self.owner_inside.load(Acquire) {
                    sync::yield_now();
                }
            }
        }
        Some(turn)
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.turn.is_none() {
            self.lock.owner_inside.store(false, Release);
        }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.lock.value.get() }
    }
}
