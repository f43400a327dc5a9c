//! The biased lock, from its first owner to the end of the bias.

#[path = "../../../base/src/lock/biased.rs"]
mod biased;
mod sync;

use biased::BiasedLock;
use loom::sync::{Arc, Mutex, MutexGuard};
use loom::thread;

use crate::check;
use crate::shadow::Payload;

loom::lazy_static! {
    static ref MUTEX: Mutex<()> = Mutex::new(());
}

/// Stands in for the mutex of the one lock that a model has.
struct Guarded<T>(T);

impl Guarded<()> {
    const fn new(nothing: ()) -> Self {
        Self(nothing)
    }

    fn lock(&self) -> MutexGuard<'_, ()> {
        MUTEX.lock().unwrap()
    }
}

fn increment(lock: &BiasedLock<Payload>, times: u32) {
    for _ in 0..times {
        let count = lock.lock();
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
            thread::spawn(move || increment(&lock, times))
        };
        let threads: Vec<_> = others.iter().map(spawn).collect();
        increment(&lock, first);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(lock.is_shared());
        assert_eq!(lock.lock().read(), before + first + others.iter().sum::<u32>());
    });
}

#[test]
fn a_second_thread_ends_the_bias_wherever_the_owner_is() {
    count(1, 2, &[2]);
}

#[test]
fn two_threads_race_for_the_bias() {
    count(0, 2, &[2]);
}

#[test]
fn a_third_thread_comes_while_the_bias_ends() {
    count(1, 1, &[1, 1]);
}
