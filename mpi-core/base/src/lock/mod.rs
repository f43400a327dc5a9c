//! Locks: a plain mutex, and one that is free for a single thread and lets several take turns.

pub mod biased;
mod mark;
mod streak;
mod sync;
pub mod turns;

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
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::biased::BiasedLock;
    use super::turns::Vigil;

    #[test]
    fn no_increment_is_lost_while_the_bias_comes_and_goes() {
        for _ in 0..50 {
            let lock = BiasedLock::new(0);
            let take = || lock.lock_at_once().unwrap_or_else(|| lock.lock_for_operation(|| {}));
            let count = || (0..5000).for_each(|_| *take() += 1);
            std::thread::scope(|scope| {
                scope.spawn(count);
                count();
            });
            assert_eq!(*lock.lock(), 10_000);
            assert!(lock.was_shared());
        }
    }

    #[test]
    fn threads_that_never_stop_get_the_bias_in_turn() {
        let (lock, biased) = (BiasedLock::new(0u64), [AtomicBool::new(false), AtomicBool::new(false)]);
        let work = |own: &AtomicBool| {
            let mut count = 0;
            while !biased.iter().all(|each| each.load(Relaxed)) {
                *lock.lock_at_once().unwrap_or_else(|| lock.lock_for_operation(|| {})) += 1;
                own.fetch_or(lock.was_shared() && lock.lock_if_owner().is_some(), Relaxed);
                count += 1;
            }
            count
        };
        let count = std::thread::scope(|scope| {
            let other = scope.spawn(|| work(&biased[1]));
            work(&biased[0]) + other.join().unwrap()
        });
        assert_eq!(*lock.lock(), count);
    }

    #[test]
    fn a_thread_that_is_left_alone_gets_the_bias_back_by_working_and_not_by_polling() {
        let lock = BiasedLock::new(());
        drop(lock.lock_for_operation(|| {}));
        std::thread::scope(|scope| _ = scope.spawn(|| drop(lock.lock())));
        (0..1000).for_each(|_| drop(lock.lock()));
        assert!(lock.lock_if_owner().is_none());
        (0..1000).for_each(|_| drop(lock.lock_for_operation(|| {})));
        assert!(lock.lock_if_owner().is_some());
    }

    #[test]
    fn a_thread_gets_in_beside_those_that_never_stop() {
        let (lock, stops) = (BiasedLock::new(0u32), AtomicBool::new(false));
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    while !stops.load(Relaxed) {
                        drop(lock.lock_at_once().unwrap_or_else(|| lock.lock_for_operation(|| {})));
                    }
                });
            }
            (0..20).for_each(|_| *lock.lock() += 1);
            stops.store(true, Relaxed);
        });
        assert_eq!(*lock.lock(), 20);
    }

    #[test]
    fn a_thread_gets_in_beside_one_whose_stays_are_long() {
        let (lock, stops) = (BiasedLock::new(0u32), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !stops.load(Relaxed) {
                    let _guard = lock.lock();
                    std::thread::sleep(std::time::Duration::from_micros(200));
                }
            });
            for _ in 0..10 {
                std::thread::sleep(std::time::Duration::from_millis(1));
                *lock.lock() += 1;
            }
            stops.store(true, Relaxed);
        });
        assert_eq!(*lock.lock(), 10);
    }

    #[test]
    fn a_vigil_notices_that_another_thread_has_gone() {
        let (lock, mut vigil) = (BiasedLock::new(()), Vigil::default());
        drop(lock.lock_for_operation(|| {}));
        std::thread::scope(|scope| _ = scope.spawn(|| drop(lock.lock())));
        assert!(lock.is_attended(&mut vigil));
        std::thread::sleep(std::time::Duration::from_millis(1));
        assert!(!lock.is_attended(&mut vigil));
    }

    #[test]
    fn any_number_of_threads_get_the_bias_from_those_that_have_ended() {
        let lock = BiasedLock::new(());
        for kibibytes in 64..200 {
            let work = || {
                drop(lock.lock_for_operation(|| {}));
                assert!(lock.lock_if_owner().is_some());
                lock.resign();
            };
            // A stack of another size has another address, and so its thread another number.
            let thread = std::thread::Builder::new().stack_size(kibibytes << 12);
            std::thread::scope(|scope| _ = thread.spawn_scoped(scope, work).unwrap());
        }
    }
}
