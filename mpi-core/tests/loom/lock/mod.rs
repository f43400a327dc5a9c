//! The biased lock, as its bias comes and goes.

#[path = "../../../base/src/lock/biased.rs"]
mod biased;
#[path = "../../../base/src/lock/mark.rs"]
mod mark;
#[path = "../../../base/src/lock/streak.rs"]
mod streak;
mod sync;
#[path = "../../../base/src/lock/turns.rs"]
mod turns;

use biased::BiasedLock;
use loom::sync::Arc;
use loom::thread;

use crate::check;
use crate::shadow::Payload;

fn increment(lock: &BiasedLock<Payload>, times: u32) {
    for _ in 0..times {
        let count = lock.lock_at_once().unwrap_or_else(|| lock.lock_for_operation(|| {}));
        count.write(count.read() + 1);
    }
}

/// The first thread takes the lock `before` times alone, and then each thread takes it so many times.
fn count(before: u32, first: u32, others: &'static [u32]) {
    check(move || {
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
fn an_owner_hands_the_bias_back_as_it_begins_to_wait() {
    check(|| {
        let lock = Arc::new(BiasedLock::new(Payload::default()));
        let work = |lock: &BiasedLock<Payload>| {
            increment(lock, 1);
            lock.end_turn();
        };
        increment(&lock, 1);
        let other = lock.clone();
        let other = thread::spawn(move || (0..2).for_each(|_| work(&other)));
        (0..2).for_each(|_| work(&lock));
        other.join().unwrap();
        assert_eq!(lock.lock().read(), 5);
    });
}

#[test]
fn two_threads_race_for_the_bias() {
    count(0, 2, &[2]);
}

#[test]
fn a_third_thread_comes_while_the_bias_ends() {
    count(1, 1, &[1, 1]);
}
