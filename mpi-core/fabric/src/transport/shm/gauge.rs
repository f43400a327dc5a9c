//! Finds out by trial whether long payloads reach a peer faster past the caches.
//!
//! Between cores that share no cache, as on two dies or sockets, taking a ring's lines back from their reader can cost
//! six times as much as writing them to memory. Where they share one, it costs less. The topology cannot tell: ranks
//! may be unbound, and a virtual machine hides where its cores are.

use std::sync::atomic::{Ordering::SeqCst, fence};
use std::time::Instant;

use mpi_memory::{CAN_BYPASS, Stores, has_free_strings};

/// The bytes before the first trial. Each trial that confirms the present way doubles them, up to four times, since the
/// other way may be several times as dear.
const BETWEEN_TRIALS: usize = 1 << 20;
const MOST_DOUBLINGS: u8 = 4;

/// How much longer a write through the cache may take before it is the worse way. The sender does not see the reader's time.
fn least_gain() -> f32 {
    // Reading from memory mostly takes longer too. But a free string move is the slower way only for a far reader, and that
    // reads memory at least as fast as this core's cache.
    if has_free_strings() { 1.0 } else { 1.4 }
}

/// The clock does not wait for stores, and a core can hold those of a few KiB.
fn now_after_stores() -> Instant {
    fence(SeqCst);
    Instant::now()
}

/// The way to write for one set of readers.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    bypasses: bool,
    /// The bytes that have gone since the last trial.
    sent: usize,
    /// In the middle of a trial, what a byte has cost in the present way.
    present: Option<f32>,
    /// Whether the last trial spoke for the other way. One is not enough, since an interrupt may have hit it.
    doubts: bool,
    doublings: u8,
}

impl Gauge {
    /// A shorter payload is too quick to time.
    pub const WORTH_A_TRIAL: usize = 4096;

    /// Whether there is a choice for so many bytes.
    #[inline(always)]
    pub fn is_for(len: usize) -> bool {
        CAN_BYPASS && len >= Self::WORTH_A_TRIAL
    }

    /// Has `write` send `len` bytes, and tells it how. It gives false if there is no room.
    #[inline]
    pub fn write(&mut self, len: usize, write: impl FnOnce(Stores) -> bool) -> bool {
        let start = self.is_due().then(now_after_stores);
        let written = write(if self.next_way() { Stores::Bypassing } else { Stores::Claiming });
        if written {
            self.note(len, start.map(|start| (now_after_stores() - start).as_secs_f32()));
        }
        written
    }

    fn is_due(&self) -> bool {
        self.doubts || self.sent >= BETWEEN_TRIALS << self.doublings
    }

    fn next_way(&self) -> bool {
        self.bypasses != self.present.is_some()
    }

    fn note(&mut self, len: usize, seconds: Option<f32>) {
        self.sent += len;
        let Some(cost) = seconds.map(|seconds| seconds / len as f32) else { return };
        let Some(present) = self.present.replace(cost) else { return };
        let (cached, bypassed) = if self.bypasses { (cost, present) } else { (present, cost) };
        let is_wrong = (cached > least_gain() * bypassed) != self.bypasses;
        let bypasses = self.bypasses != (is_wrong && self.doubts);
        let doublings = if bypasses == self.bypasses { MOST_DOUBLINGS.min(self.doublings + 1) } else { 0 };
        *self = Self { bypasses, sent: 0, present: None, doubts: is_wrong && !self.doubts, doublings };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 chunks bypass the cache, which takes one second; `cached` gives the time of the others.
    fn bypassed(gauge: &mut Gauge, mut cached: impl FnMut() -> f32) -> usize {
        let send = |_: &u32| {
            let bypasses = gauge.next_way();
            gauge.note(64 << 10, gauge.is_due().then(|| if bypasses { 1.0 } else { cached() }));
            bypasses
        };
        (0..1000).filter(send).count()
    }

    #[test]
    fn it_follows_a_peer_that_moves_away_and_back() {
        let mut gauge = Gauge::default();
        assert!(bypassed(&mut gauge, || 0.9 * least_gain()) < 10);
        assert!(bypassed(&mut gauge, || 1.1 * least_gain()) > 720);
        assert!(bypassed(&mut gauge, || 0.5) < 310);
        assert!(!gauge.bypasses);
    }

    #[test]
    fn a_single_slow_write_changes_nothing() {
        let mut times = [50.0, 0.5, 0.5].into_iter().cycle();
        assert!(bypassed(&mut Gauge::default(), || times.next().unwrap()) < 100);
    }
}
