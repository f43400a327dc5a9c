//! Puts and gets between two processes.

use std::ptr::NonNull;
use std::thread;
use std::time::Duration;

use portals_safe::*;

use crate::harness::{Outcome, Rank, alone, barrier, interface_alone, next_arrival, pair, peer, probe};
use crate::spy;

const SIZES: [usize; 6] = [0, 1, 100, 5000, 70_000, 1 << 20];

fn pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251 + length % 5) as u8).collect()
}

fn round_trips<K>(rank: Rank<K>) -> Outcome {
    barrier();
    for size in SIZES {
        let mut sent = rank.queue.bind(pattern(size))?.put(.., peer().offset(8).header(size as u64))?.wait()?;
        assert_eq!((sent.length, sent.offset), (size, 8));
        barrier();
        sent.descriptor.fill(0);
        assert!(sent.descriptor.get(.., peer().offset(8))?.wait()?.descriptor.into_vec() == pattern(size), "{size}");
    }
    barrier();
    Ok(())
}

fn observe_round_trips(queue: &EventQueue) -> Outcome {
    barrier();
    for size in SIZES {
        let put = next_arrival(queue);
        assert_eq!((put.operation, put.initiator, put.header, put.tag), (Operation::Put, 0, size as u64, 9));
        assert!(put.to_vec() == pattern(size), "{size}");
        barrier();
        let get = next_arrival(queue);
        assert_eq!((get.operation, get.requested, get.length, get.failure), (Operation::Get, size, size, None));
    }
    barrier();
    Ok(())
}

#[test]
fn data_goes_to_a_match_entry_and_back() {
    pair::<Matching>(round_trips, |rank| {
        let _entry =
            rank.portal.append(&Region::zeroed(2 << 20), Match::any(), EntryOptions::new(Access::PutAndGet).tag(9))?;
        observe_round_trips(&rank.queue)
    });
}

#[test]
fn data_goes_to_a_list_entry_and_back() {
    pair::<NonMatching>(round_trips, |rank| {
        let _entry = rank.portal.append(&Region::zeroed(2 << 20), EntryOptions::new(Access::PutAndGet).tag(9))?;
        observe_round_trips(&rank.queue)
    });
}

/// Offers 64 bytes between two barriers.
pub fn serve(rank: Rank<Matching>) -> Outcome {
    let _entry =
        rank.portal.append(&Region::from(&*pattern(64)), Match::any(), EntryOptions::new(Access::PutAndGet).quiet())?;
    barrier();
    barrier();
    assert!(rank.queue.poll()?.is_none());
    Ok(())
}

#[test]
fn refusals_reach_the_sender_and_the_status_registers() {
    pair::<Matching>(
        |rank| {
            barrier();
            let failures = [1, 2, 3].map(|bits| probe(&rank.queue, peer().match_bits(bits)));
            assert_eq!(failures, [Failure::Forbidden, Failure::WrongUser, Failure::Dropped].map(Some));
            barrier();
            Ok(())
        },
        |rank| {
            let (region, stranger) = (Region::zeroed(8), rank.interface.user()? + 1);
            rank.portal.append(&region, Match::bits(1), EntryOptions::new(Access::Get))?.detach();
            rank.portal.append(&region, Match::bits(2), EntryOptions::new(Access::Put).user(stranger))?.detach();
            barrier();
            barrier();
            let status = rank.interface.status()?;
            assert_eq!((status.forbidden, status.wrong_user, status.dropped), (1, 1, 1));
            assert_eq!(region.to_vec(), [0; 8]);
            Ok(())
        },
    );
}

#[test]
fn counters_count_operations_and_bytes() {
    pair::<Matching>(
        |rank| {
            let counter = rank.interface.counter()?;
            barrier();
            let buffer = rank.queue.bind_counted([0; 8], &counter)?.put(..5, peer())?.wait()?.descriptor;
            buffer.get(..3, peer())?.wait()?;
            assert_eq!(counter.wait(2, None)?, Some(Count { success: 2, failure: 0 }));
            barrier();
            Ok(())
        },
        |rank| {
            let counter = rank.interface.counter()?;
            rank.portal
                .append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::PutAndGet).count_bytes(&counter))?
                .detach();
            barrier();
            assert_eq!(counter.wait(8, None)?.map(|count| count.success), Some(8));
            barrier();
            Ok(())
        },
    );
}

#[test]
fn waits_end_at_their_timeouts_or_on_failure() {
    alone(|| {
        let interface = interface_alone::<Matching>(&Portals::open()?)?;
        let (counter, moment) = (interface.counter()?, Duration::from_millis(15));
        assert!(interface.event_queue(8)?.wait_timeout(moment)?.is_none());
        counter.add(2)?;
        assert_eq!(counter.wait(3, Some(moment))?, None);
        counter.set(Count { success: 1, failure: 1 })?;
        assert_eq!(counter.wait(3, Some(Duration::MAX))?, Some(counter.get()?));
        Ok(())
    });
}

#[test]
fn a_transfer_that_is_dropped_in_flight_is_released_when_it_is_done() {
    pair(
        |Rank { interface, queue, portal }| {
            barrier();
            for _ in 0..20 {
                drop(queue.bind([0; 64])?.get(.., peer())?);
            }
            drop((interface, queue, portal));
            assert_eq!((spy::count("PtlMDRelease"), spy::count("PtlEQFree")), (20, 1));
            barrier();
            Ok(())
        },
        serve,
    );
}

#[test]
fn callers_memory_is_used_in_place_and_completion_can_be_an_event() {
    pair(
        |rank| {
            let mut bytes = [0u8; 64];
            barrier();
            // SAFETY: The array is not touched until the descriptor has been dropped.
            let descriptor = unsafe { rank.queue.bind_raw(NonNull::from(&mut bytes).cast(), 64) }?;
            let transfer = descriptor.get(.., peer().notify(4))?;
            assert!(matches!(rank.queue.wait()?, Event::Done { tag: 4 }) && transfer.is_done()?);
            transfer.wait()?.descriptor.put(.., peer().unacknowledged())?.wait()?;
            assert_eq!(bytes[..], pattern(64));
            // Messages keep their order, so the put has landed when this returns.
            assert_eq!(probe(&rank.queue, peer()), None);
            barrier();
            Ok(())
        },
        serve,
    );
}

#[test]
fn threads_share_a_queue_with_a_waiter_and_an_unlinker() {
    pair(
        |rank| {
            barrier();
            assert_eq!(probe(&rank.queue, peer()), None);
            let work = |slot: u8| -> Outcome {
                for value in 0..20 {
                    let entry = rank.portal.append(&Region::zeroed(8), Match::any(), EntryOptions::new(Access::Put))?;
                    let there = peer().offset(slot.into());
                    let buffer = rank.queue.bind([value + slot, 0])?.put(..1, there)?.wait()?.descriptor;
                    assert_eq!(buffer.get(1.., there)?.wait()?.descriptor[1], value + slot);
                    assert_eq!(entry.unlink()?, Removal::Cancelled);
                }
                Ok(())
            };
            thread::scope(|scope| {
                let waiter = scope.spawn(|| rank.queue.wait());
                [0, 1, 2]
                    .map(|slot| scope.spawn(move || work(slot)))
                    .into_iter()
                    .try_for_each(|worker| worker.join().unwrap())?;
                rank.queue.bind([0])?.get(.., peer().notify(1))?.wait()?;
                assert!(matches!(waiter.join().unwrap()?, Event::Done { tag: 1 }));
                barrier();
                Ok(())
            })
        },
        serve,
    );
}
