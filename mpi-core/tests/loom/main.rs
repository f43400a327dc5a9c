//! Checks the ring and the sleep handshake under every interleaving with up to two preemptions,
//! by compiling their own source on loom's atomics.

#![allow(dead_code, reason = "the library uses more of the two files than the models do")]

#[path = "../../fabric/src/host/bell.rs"]
mod bell;
#[path = "../../fabric/src/transport/shm/ring.rs"]
mod ring;
mod sync;

use bell::Bell;
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::thread;
use ring::{Cells, Consumer, Next, Producer};
use sync::{AtomicU32, AtomicU64, Ordering::*};

const LINES: usize = 4;

#[derive(Default)]
struct Memory {
    stamps: [AtomicU64; LINES],
    /// The rest of each line. Loom fails the test if two accesses to one are not ordered.
    bodies: [UnsafeCell<u32>; LINES],
    consumed: AtomicU32,
}

impl Cells for &Memory {
    const LINES: u32 = LINES as u32;

    fn stamp(&self, line: u32) -> &AtomicU64 {
        &self.stamps[line as usize]
    }

    fn consumed(&self) -> &AtomicU32 {
        &self.consumed
    }
}

impl Memory {
    /// The payload is the worst there is: each of its lines begins with the stamp that the next lap will look for.
    fn try_write(&self, producer: &mut Producer, lines: u32, value: u32) -> bool {
        let Some(first) = producer.reserve(self, lines) else { return false };
        for line in 0..lines {
            // SAFETY: loom checks that nothing else is at the cell.
            self.bodies[(first + line) as usize].with_mut(|body| unsafe { *body = value });
            if line > 0 {
                let next_lap = producer.tail + line + LINES as u32;
                self.stamps[(first + line) as usize].store(1 << 32 | u64::from(!next_lap), Relaxed);
            }
        }
        producer.publish(self, lines, lines);
        true
    }

    fn try_read(&self, consumer: &mut Consumer) -> Option<Vec<u32>> {
        let Next::Record { line, note } = consumer.next(self) else { return None };
        // SAFETY: loom checks that nothing writes to the cell.
        let body = self.bodies[line as usize..][..note as usize].iter().map(|body| body.with(|body| unsafe { *body }));
        let body = body.collect();
        consumer.release(self, note);
        Some(body)
    }
}

fn retry<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

fn check(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(model);
}

fn pass_records(lengths: &'static [u32]) {
    check(move || {
        let (memory, mut consumer) = (Arc::new(Memory::default()), Consumer::default());
        let shared = memory.clone();
        let producer = thread::spawn(move || {
            let mut producer = Producer::default();
            for (value, &lines) in (1..).zip(lengths) {
                retry(|| shared.try_write(&mut producer, lines, value).then_some(()));
            }
        });
        for (value, &lines) in (1..).zip(lengths) {
            assert_eq!(retry(|| memory.try_read(&mut consumer)), vec![value; lines as usize]);
        }
        assert_eq!(memory.try_read(&mut consumer), None);
        producer.join().unwrap();
    });
}

#[test]
fn an_old_payload_never_passes_for_a_record() {
    pass_records(&[4, 1, 1]);
}

#[test]
fn a_record_that_does_not_fit_skips_to_the_next_lap() {
    pass_records(&[3, 2]);
}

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
