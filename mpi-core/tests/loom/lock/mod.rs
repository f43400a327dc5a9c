//! The biased lock, as its bias comes and goes.

#[path = "../../../base/src/lock/biased.rs"]
mod biased;
mod sync;

use std::cell::{RefCell, RefMut};
use std::ops::{Deref, DerefMut};

use biased::BiasedLock;
use loom::sync::{Arc, Mutex};
use loom::thread;

use crate::check;
use crate::shadow::Payload;

loom::lazy_static! {
    static ref MUTEX: Mutex<()> = Mutex::new(());
}

/// Stands in for the mutex of the one lock that a model has.
struct Guarded<T>(RefCell<T>);

/// The value is released first.
struct MutexGuard<'a, T>(RefMut<'a, T>, loom::sync::MutexGuard<'static, ()>);

impl<T> Guarded<T> {
    const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    fn lock(&self) -> MutexGuard<'_, T> {
        let turn = MUTEX.lock().unwrap();
        MutexGuard(self.0.borrow_mut(), turn)
    }

    fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        MUTEX.try_lock().ok().map(|turn| MutexGuard(self.0.borrow_mut(), turn))
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

fn increment(lock: &BiasedLock<Payload>, times: u32) {
    for _ in 0..times {
        let count = lock.lock_for_operation(|| {});
        count.write(count.read() + 1);
    }
}

/// The first thread takes the lock `before` times alone, and then each thread takes it so many times.
fn count(before: u32, first: u32, others: &'static [u32]) {
    check(move || {
        // Made here, the mutex orders nothing between the threads.
        _ = &*MUTEX;
        let lock = Arc::new(BiasedLock::new(Payload::default()));
        increment(&lock, before);
        let spawn = |&times: &u32| {
            let lock = lock.clone();
            thread::spawn(move || {
                increment(&lock, times);
                lock.resign();
            })
        };
        let threads: Vec<_> = others.iter().map(spawn).collect();
        increment(&lock, first);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(lock.was_shared());
        assert_eq!(lock.lock().read(), before + first + others.iter().sum::<u32>());
    });
}

#[test]
fn a_second_thread_takes_the_bias_over_wherever_the_owner_is() {
    count(1, 3, &[3]);
}

#[test]
fn two_threads_race_for_the_bias() {
    count(0, 2, &[2]);
}

#[test]
fn a_third_thread_comes_while_the_bias_ends() {
    count(1, 1, &[1, 1]);
}
