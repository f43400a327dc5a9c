//! What the engine tells of single messages. No callback may run inside it, so events wait until they are taken.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use mpi_base::system;

use crate::gate::{Gate, Reason};
use crate::matching::Envelope;

/// What happens to a message, off the fast path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Happening {
    /// It has come before its receive.
    Unexpected,
    /// It has been matched, and its data begins to move.
    TransferBegun,
    /// Its data has all come.
    TransferEnded,
}

impl Happening {
    /// Its bit in [`want_events`].
    #[inline(always)]
    pub fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// A happening, and the message that it concerns.
pub struct Event {
    /// What has happened.
    pub happening: Happening,
    /// That of the message.
    pub envelope: Envelope,
    /// The length of the message.
    pub bytes: usize,
    /// By [`system::time`].
    pub time: f64,
}

const MOST_KEPT: usize = 4096;

static WANTED: AtomicU8 = AtomicU8::new(0);

/// From now on, keeps the happenings whose bits are set. MPI need not have started.
pub fn want_events(bits: u8) {
    WANTED.store(bits, Relaxed);
}

/// What has happened since events were last taken.
#[derive(Default)]
pub struct Events {
    /// The oldest first.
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
