//! Locks: a plain mutex, and one that is free for a single thread.

pub mod biased;
mod sync;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A mutex that does not poison. No user code runs under one, so an exception cannot leave its value half changed.
#[derive(Default)]
pub struct Guarded<T>(Mutex<T>);

impl<T> Guarded<T> {
    /// Guards a value.
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// Takes the lock, unless it is held.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        self.0.try_lock().ok()
    }

    /// Takes the lock.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::biased::BiasedLock;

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
