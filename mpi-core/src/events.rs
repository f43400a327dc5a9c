//! What the engine tells of single messages. No callback may run inside it, so events wait until they are taken.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::gate::{Gate, Reason};
use crate::matching::Envelope;
use crate::system;

/// What happens to a message, off the fast path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Happening {
    /// It has come before its receive.
    Unexpected,
    /// It has been matched, and its data begins to move.
    TransferBegun,
    TransferEnded,
}

impl Happening {
    #[inline(always)]
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

pub(crate) struct Event {
    pub happening: Happening,
    pub envelope: Envelope,
    pub bytes: usize,
    /// By [`system::time`].
    pub time: f64,
}

const MOST_KEPT: usize = 4096;

static WANTED: AtomicU8 = AtomicU8::new(0);

/// From now on, keeps the happenings whose bits are set. MPI need not have started.
pub(crate) fn want_events(bits: u8) {
    WANTED.store(bits, Relaxed);
}

/// What has happened since events were last taken.
#[derive(Default)]
pub(crate) struct Events {
    pub kept: VecDeque<Event>,
    /// How many of each happening have found no room.
    pub dropped: [u64; Happening::TransferEnded as usize + 1],
}

impl Events {
    #[inline(always)]
    pub(crate) fn note(&mut self, gate: &Gate, happening: Happening, envelope: Envelope, bytes: usize) {
        if WANTED.load(Relaxed) & happening.bit() != 0 {
            self.keep(gate, Event { happening, envelope, bytes, time: system::time() });
        }
    }

    #[cold]
    fn keep(&mut self, gate: &Gate, event: Event) {
        gate.close(Reason::Events);
        if self.kept.len() < MOST_KEPT {
            self.kept.push_back(event);
        } else {
            self.dropped[event.happening as usize] += 1;
        }
    }
}
