//! A lock that costs no atomic instruction for as long as only one thread has ever taken it.
//!
//! That thread marks its stays with plain stores. The first other thread ends the privilege for good: it has the
//! kernel fence all threads, which stands in for the fences that the owner left out, and waits for the stay to end.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*, compiler_fence};

use rustix::thread::{MembarrierCommand, membarrier, membarrier_query};

use super::Guarded;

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

/// A number that no other living thread has. Thread-local storage would cost a call in a shared library.
#[inline(always)]
fn this_thread() -> usize {
    let pointer: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ELF ABI keeps the address of the thread's control block in that block's first word.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, pure, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it reads the register that holds the thread pointer.
    unsafe {
        std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem, pure, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    // SAFETY: the call has no precondition.
    unsafe {
        pointer = libc::pthread_self() as usize;
    }
    pointer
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
            compiler_fence(SeqCst);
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
            NOBODY if membarrier_query().contains_command(MembarrierCommand::PrivateExpedited) => {
                // With one thread, which `/proc` shows as three links, this is free. Later it takes some 20 ms.
                if rustix::fs::stat("/proc/self/task").is_ok_and(|tasks| tasks.st_nlink == 3) {
                    _ = membarrier(MembarrierCommand::RegisterPrivateExpedited);
                }
                self.owner_inside.store(true, Relaxed);
                self.owner.store(me, Relaxed);
                return None;
            }
            NOBODY => self.owner.store(EVERYBODY, Relaxed),
            _ => {
                self.owner.store(EVERYBODY, SeqCst);
                membarrier(MembarrierCommand::RegisterPrivateExpedited)
                    .and_then(|()| membarrier(MembarrierCommand::PrivateExpedited))
                    .expect("the kernel said that it has membarrier");
                while self.owner_inside.load(Acquire) {
                    std::thread::yield_now();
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

#[cfg(test)]
mod tests {
    use super::BiasedLock;

    #[test]
    fn no_increment_is_lost_while_the_bias_ends() {
        for _ in 0..50 {
            let lock = BiasedLock::new(0);
            let count = || (0..5000).for_each(|_| *lock.lock() += 1);
            std::thread::scope(|scope| {
                scope.spawn(count);
                count();
            });
            assert_eq!(*lock.lock(), 10_000);
            assert!(lock.is_shared());
        }
    }
}
