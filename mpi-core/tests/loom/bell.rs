//! The handshake of sleeping and waking.

use loom::sync::Arc;
use loom::thread;

use crate::check;
use crate::host::bell::Bell;
use crate::host::sync::{AtomicU32, Ordering::*};

/// The waiting loop of the engine, with sleeps that never time out.
fn sleep_until(bell: &Bell, ready: impl Fn() -> bool) {
    while !ready() {
        let announcement = bell.announce();
        if !ready() {
            bell.sleep(announcement, Default::default());
        }
    }
}

type Work = Box<dyn Fn(&Bell, &[AtomicU32; 2])>;

/// Runs threads that each wait for a flag or set one. Loom fails the test if one is left asleep.
fn wake(sleepers: &'static [u32], wakers: &'static [&'static [u32]]) {
    check(move || {
        let shared = Arc::new((Bell::default(), [AtomicU32::new(0), AtomicU32::new(0)]));
        let spawn = |work: Work| {
            let shared = shared.clone();
            thread::spawn(move || work(&shared.0, &shared.1))
        };
        let sleep = |&flag: &u32| {
            spawn(Box::new(move |bell, flags| sleep_until(bell, || flags[flag as usize].load(Acquire) == 1)))
        };
        let set = |&mine: &&'static [u32]| {
            spawn(Box::new(move |bell, flags| {
                for &flag in mine {
                    flags[flag as usize].store(1, Release);
                    bell.ring();
                }
            }))
        };
        let threads: Vec<_> = sleepers[1..].iter().map(sleep).chain(wakers.iter().map(set)).collect();
        sleep_until(&shared.0, || shared.1[sleepers[0] as usize].load(Acquire) == 1);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(sleepers.iter().all(|&flag| shared.1[flag as usize].load(Relaxed) == 1));
    });
}

#[test]
fn a_sleeper_that_is_woken_for_nothing_is_woken_again() {
    wake(&[1], &[&[0, 1]]);
}

#[test]
fn two_wakers_do_not_lose_a_sleeper_between_them() {
    wake(&[1], &[&[0], &[1]]);
}

#[test]
fn one_ring_wakes_every_thread() {
    wake(&[0, 0], &[&[0]]);
}
