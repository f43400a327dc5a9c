//! The one word that the fast paths look at.
//!
//! A fast path does a whole call in a few instructions, and serves nothing else meanwhile. So it may run only while
//! nothing else needs the engine. Whatever leaves such work closes the gate, and the general path opens it again once
//! that work is done. A second thread has no bit: a fast path takes the engine's lock first, if it can at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// Why calls must take the general path.
#[derive(Clone, Copy)]
pub enum Reason {
    /// A packet has come whose consequences need the transport, such as an RTS that has been matched.
    Replies = 1,
    /// Packets wait for room at some peer.
    Backlog = 2,
    /// A task is due, or is being polled.
    Tasks = 4,
    /// The observer has yet to hear of an event.
    Events = 8,
}

/// A set of reasons, which its clones share. It changes only under the engine's lock.
#[derive(Clone, Default)]
pub struct Gate(Arc<Word>);

/// It has its line to itself, since the gates of other threads' engines would lie beside it.
#[derive(Default)]
#[repr(align(128))]
struct Word(AtomicU8);

impl Gate {
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.0.0.load(Relaxed) == 0
    }

    #[inline(always)]
    pub fn has_any<const N: usize>(&self, reasons: [Reason; N]) -> bool {
        self.0.0.load(Relaxed) & reasons.iter().fold(0, |bits, &reason| bits | reason as u8) != 0
    }

    #[inline(always)]
    pub fn has(&self, reason: Reason) -> bool {
        self.has_any([reason])
    }

    #[inline(always)]
    pub fn close(&self, reason: Reason) {
        self.set(reason, true);
    }

    #[inline(always)]
    pub fn set(&self, reason: Reason, holds: bool) {
        let others = self.0.0.load(Relaxed) & !(reason as u8);
        self.0.0.store(if holds { others | reason as u8 } else { others }, Relaxed);
    }
}
