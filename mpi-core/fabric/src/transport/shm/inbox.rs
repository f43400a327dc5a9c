//! The lock by which senders take turns at being the one producer of an inbox.

use super::ring::Producer;
use crate::host::Host;
use crate::host::sync::{self, AtomicU32, Ordering::*};

/// Runs `write` as the producer of a port's inbox. If the last one has died in its turn, `mend` first takes the producer
/// past the records which that has published.
#[inline(always)]
pub(super) fn with_producer<T>(
    host: &Host,
    port: usize,
    mend: impl FnOnce(&mut Producer),
    write: impl FnOnce(&mut Producer) -> T,
) -> T {
    let (shared, own) = (&host.layout.inbox_tails[port], host.index as u32 + 1);
    let is_inherited =
        shared.taken.compare_exchange(0, own, Acquire, Relaxed).is_err() && contend(host, &shared.taken, own);
    let mut producer = Producer { tail: shared.tail.load(Relaxed), consumed: shared.consumed.load(Relaxed) };
    if is_inherited {
        mend(&mut producer);
    }
    let written = write(&mut producer);
    shared.tail.store(producer.tail, Relaxed);
    shared.consumed.store(producer.consumed, Relaxed);
    shared.taken.store(0, Release);
    written
}

/// Waits for the lock, and takes it. True if its holder has died.
#[cold]
fn contend(host: &Host, taken: &AtomicU32, own: u32) -> bool {
    // The holder only copies, so it is soon done unless it has lost its core.
    let mut spins = if host.crowded { 100 } else { 0u32 };
    loop {
        let holder = taken.load(Relaxed);
        let is_free = holder == 0 || host.is_dead(holder as usize - 1);
        if is_free && taken.compare_exchange(holder, own, Acquire, Relaxed).is_ok() {
            return holder != 0;
        }
        spins = spins.saturating_add(1);
        if spins < 120 { sync::spin_loop() } else { sync::yield_now() }
    }
}
