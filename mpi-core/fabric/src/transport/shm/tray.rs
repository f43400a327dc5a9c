//! Buffers for long payloads that stay with whoever has last read them.
//!
//! The lines of a ring cross between the cores twice: the sender takes them back to write, and the receiver fetches
//! them to read. A rank that answers in the tray that it has just emptied writes to its own cache, so they cross once.
//! Where data flows one way only, the sender soon has no trays, and uses the ring.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::*;

use crate::host::Host;
use crate::host::layout::{LINE, Layout, Line, TRAY_LINES, TRAYS_EACH};

/// A shorter payload gains more by lying behind its head, where the consumer looks out for it. The producer of a longer
/// one would lose its lines to that while it writes them.
pub(super) const WORTH_A_TRAY: usize = 8 * LINE + 1;

#[derive(Clone, Copy)]
pub(super) struct Tray {
    pub number: u32,
    pub lines: &'static [Line; TRAY_LINES],
    /// How many of its bytes this rank has just read, and so has in its cache.
    pub warm: usize,
}

impl Tray {
    /// The tray that a record names.
    pub fn numbered(layout: &Layout, number: u32) -> Self {
        Self { number, lines: &layout.trays[number as usize], warm: 0 }
    }

    /// Takes one of a port's trays that is not in use.
    fn take_unused(layout: &Layout, port: usize) -> Option<Self> {
        let take = |bits: u32| (bits.trailing_ones() < TRAYS_EACH as u32).then(|| bits | (bits + 1));
        let before = layout.inbox_tails[port].trays_in_use.fetch_update(Acquire, Relaxed, take).ok()?;
        Some(Self::numbered(layout, (port * TRAYS_EACH) as u32 + before.trailing_ones()))
    }

    fn give_back(self, layout: &Layout) {
        let (port, bit) = (self.number as usize / TRAYS_EACH, self.number as usize % TRAYS_EACH);
        layout.inbox_tails[port].trays_in_use.fetch_and(!(1 << bit), Release);
    }
}

/// The trays that this rank holds.
#[derive(Default)]
pub(super) struct Trays {
    /// The next to be used is at the back. That is mostly the one that was read last.
    held: VecDeque<Tray>,
    /// How many more long payloads have come than gone of late.
    unanswered: usize,
}

impl Trays {
    /// A tray for a long payload from one port to another, if there is reason to think that one will come back.
    pub fn take(&mut self, host: &Host, [own, peer]: [usize; 2]) -> Option<Tray> {
        let is_answering = self.unanswered > 0;
        self.unanswered -= usize::from(is_answering);
        let unused = || Tray::take_unused(&host.layout, own).or_else(|| Tray::take_unused(&host.layout, peer));
        self.held.pop_back().or_else(|| is_answering.then(unused)?)
    }

    /// Has the next few that `take` gives come in the order of their addresses. The processor fetches ahead from the end of
    /// one into the next, so that neighbours are read a tenth faster.
    pub fn line_up(&mut self, count: usize) {
        let held = self.held.make_contiguous();
        let first = held.len().saturating_sub(count);
        held[first..].sort_unstable_by_key(|tray| Reverse(tray.number));
    }

    /// How many `take` is sure to give.
    pub fn held(&self) -> usize {
        self.held.len()
    }

    /// Takes back what `take` gave, if it was not sent.
    pub fn restore(&mut self, tray: Option<Tray>) {
        self.held.extend(tray);
    }

    /// Notes a long payload that has been read, and keeps its tray.
    pub fn keep(&mut self, host: &Host, tray: Option<Tray>) {
        self.unanswered = TRAYS_EACH.min(self.unanswered + 1);
        if let Some(tray) = tray {
            self.held.push_back(tray);
        }
        if self.held.len() > TRAYS_EACH
            && let Some(coldest) = self.held.pop_front()
        {
            coldest.give_back(&host.layout);
        }
    }
}
