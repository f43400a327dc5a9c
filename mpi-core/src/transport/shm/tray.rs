//! Buffers for long payloads that stay with whoever has last read them.
//!
//! The lines of a ring cross between the cores twice: the sender takes them back to write, and the receiver fetches
//! them to read. A rank that answers in the tray that it has just emptied writes to its own cache, so they cross once.
//! Where data flows one way only, the sender soon has no trays, and uses the ring.

use std::collections::VecDeque;

use super::host::Host;
use super::record::{LINE, Line};

/// How many trays the segment has for each rank, and the most that a rank keeps.
pub(super) const TRAYS_EACH: usize = 16;
pub(super) const TRAY_LINES: usize = (64 << 10) / LINE;
/// A shorter payload gains less than it costs to name a tray.
pub(super) const WORTH_A_TRAY: usize = 2 * LINE;

#[derive(Clone, Copy)]
pub(super) struct Tray {
    pub number: u32,
    pub lines: &'static [Line; TRAY_LINES],
    /// How many of its bytes this rank has just read, and so has in its cache.
    pub warm: usize,
}

/// The trays that this rank holds.
#[derive(Default)]
pub(super) struct Trays {
    /// The one that was read last is at the back.
    held: VecDeque<Tray>,
    /// How many more long payloads have come than gone of late.
    unanswered: usize,
}

impl Trays {
    /// A tray for a long payload to a peer, if there is reason to think that one will come back.
    pub fn take(&mut self, host: &Host, peer: usize) -> Option<Tray> {
        let is_answering = self.unanswered > 0;
        self.unanswered -= usize::from(is_answering);
        let unused = || host.take_tray(host.index).or_else(|| host.take_tray(peer));
        self.held.pop_back().or_else(|| is_answering.then(unused)?)
    }

    /// Takes back what `take` gave, if it was not sent.
    pub fn restore(&mut self, tray: Option<Tray>) {
        self.held.extend(tray);
    }

    /// Notes a long payload that has been read, and keeps its tray.
    pub fn keep(&mut self, host: &Host, tray: Option<Tray>) {
        self.unanswered = TRAYS_EACH.min(self.unanswered + 1);
        self.held.extend(tray);
        if self.held.len() > TRAYS_EACH {
            self.held.pop_front().inspect(|coldest| host.return_tray(coldest.number));
        }
    }
}
