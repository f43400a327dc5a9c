//! The lock by which senders take turns at being the one producer of an inbox.

use super::ring::Producer;
use crate::host::Host;
use crate::host::sync::{self, Ordering::*};

/// Runs `write` as the producer of a port's inbox.
#[inline(always)]
pub(super) fn with_producer<T>(host: &Host, port: usize, write: impl FnOnce(&mut Producer) -> T) -> T {
    let shared = &host.layout.inbox_tails[port];
    // The holder only copies, so it is soon done unless it has lost its core.
    let mut spins = if host.crowded { 100 } else { 0u32 };
    while shared.taken.swap(1, Acquire) != 0 {
        while shared.taken.load(Relaxed) != 0 {
            spins = spins.saturating_add(1);
            if spins < 120 { sync::spin_loop() } else { sync::yield_now() }
        }
    }
    let mut producer = Producer { tail: shared.tail.load(Relaxed), consumed: shared.consumed.load(Relaxed) };
    let written = write(&mut producer);
    shared.tail.store(producer.tail, Relaxed);
    shared.consumed.store(producer.consumed, Relaxed);
    shared.taken.store(0, Release);
    written
}
