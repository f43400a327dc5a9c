//! A ring of four lines, with one producer, and as an inbox that two take turns at.

use loom::sync::Arc;
use loom::thread;

use super::inbox;
use super::ring::{Cells, Consumer, Next, Producer};
use crate::host::Host;
use crate::host::sync::{AtomicU32, AtomicU64, Ordering::*};
use crate::shadow::Payload;
use crate::{check, retry};

const LINES: usize = 4;

#[derive(Default)]
struct Memory {
    stamps: [AtomicU64; LINES],
    /// The rest of each line.
    bodies: [Payload; LINES],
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
            self.bodies[(first + line) as usize].write(value);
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
        let body = self.bodies[line as usize..][..note as usize].iter().map(Payload::read).collect();
        consumer.release(self, note);
        Some(body)
    }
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

#[test]
fn senders_at_an_inbox_neither_overwrite_nor_overtake() {
    check(|| {
        let (memory, mut consumer) = (Arc::new(Memory::default()), Consumer::default());
        let hosts = [Host::new(1), Host::new(2)];
        let senders = hosts.map(|host| {
            let memory = memory.clone();
            thread::spawn(move || {
                for value in [10 * host.index as u32, 10 * host.index as u32 + 1] {
                    assert!(inbox::with_producer(&host, 0, |_| {}, |producer| memory.try_write(producer, 1, value)));
                }
            })
        });
        senders.into_iter().for_each(|sender| sender.join().unwrap());
        let mut values: Vec<_> = std::iter::from_fn(|| memory.try_read(&mut consumer)).flatten().collect();
        values.sort_by_key(|value| value / 10);
        assert_eq!(values, [10, 11, 20, 21]);
    });
}

/// The second sender may learn that the lines are free from the first, and never read the consumer's position itself.
#[test]
fn the_room_that_one_sender_has_seen_is_free_for_the_next() {
    check(|| {
        let (memory, mut consumer) = (Arc::new(Memory::default()), Consumer::default());
        let send = |host: &Host, memory: &Memory, lines| {
            inbox::with_producer(host, 0, |_| {}, |producer| memory.try_write(producer, lines, host.index as u32))
        };
        assert!(send(&Host::new(0), &memory, 4));
        let senders = [Host::new(1), Host::new(2)].map(|host| {
            let memory = memory.clone();
            thread::spawn(move || send(&host, &memory, 1).then_some(host.index as u32))
        });
        assert_eq!(memory.try_read(&mut consumer), Some(vec![0; 4]));
        let sent: Vec<_> = senders.into_iter().filter_map(|sender| sender.join().unwrap()).collect();
        let mut received: Vec<_> = std::iter::from_fn(|| memory.try_read(&mut consumer)).flatten().collect();
        received.sort_unstable();
        assert_eq!(received, sent);
    });
}
