//! Has the lines of a ring cross between the cores side by side.
//!
//! A consumer that asks for each line only as it comes to it waits for one crossing after another, and so does a producer.
//! But programs repeat their *bursts*: the records that one side writes, and the other reads, with no wait between them.
//! So both sides ask ahead for as many lines as the last burst had. And while the consumer copies one long payload, it asks
//! for the next.

use mpi_memory::{prefetch, prefetch_for_write};

use super::record::Ring;
use super::ring::Consumer;
use super::tray::WORTH_A_TRAY;
use crate::host::layout::{LINE, LINES, Layout};

/// The most lines of short records that either side asks for at a time. With more, the consumer takes those that have yet
/// to be written.
const WINDOW: u32 = (WORTH_A_TRAY / LINE) as u32;
/// After so many looks in vain it stops, so that rings which have fallen silent do not slow the polling of others.
const LOOKS: u16 = 512;
/// So many may be those of calls that do not wait.
const QUICK_LOOKS: u16 = 8;
/// The copy itself keeps the rest of a longer payload coming.
const LINES_OF_NEXT: usize = 32;
/// The copy of so many bytes does not wait to hear where the next payload lies. It only asks for the next heads.
const LONG: usize = 16 << 10;

/// The consumer's side. A burst ends where it looks in vain.
#[derive(Clone, Copy, Default)]
pub(super) struct Lookout {
    /// Where the burst has begun.
    start: u32,
    /// Up to here, lines have been asked for since a record was found.
    asked_to: u32,
    /// Those behind its head that a burst is expected to have. A look may cut one in two, so it is the most of the last two.
    lines: u8,
    last_lines: u8,
    looks_left: u16,
}

impl Lookout {
    /// For each look that finds no record at a position. The producer takes the lines away as it writes, so each asks anew.
    ///
    /// It is true if the next look should come after a pause. Looks in close succession take the head back before the producer
    /// has written it. And once it is gone from the cache, the processor runs a few looks ahead and then stalls; those must
    /// last until the producer has taken the other lines too.
    #[inline(always)]
    pub fn look(&mut self, ring: Ring, head: u32) -> bool {
        if head != self.start {
            let lines = WINDOW.min(head.wrapping_sub(self.start) - 1) as u8;
            let most = lines.max(self.last_lines);
            *self = Self { start: head, asked_to: head, lines: most, last_lines: lines, looks_left: LOOKS };
        }
        if self.looks_left != 0 {
            self.looks_left -= 1;
            fetch_lines(ring, head.wrapping_add(1), self.lines.into());
            return self.looks_left < LOOKS - QUICK_LOOKS;
        }
        false
    }

    /// For each record that is found.
    #[inline(always)]
    pub fn find(&mut self, ring: Ring, head: u32) {
        if self.lines != 0 && self.asked_to.wrapping_sub(head).wrapping_sub(1) > WINDOW {
            fetch_lines(ring, head.wrapping_add(1), self.lines.into());
            self.asked_to = head.wrapping_add(1 + u32::from(self.lines));
        }
    }

    /// After a payload of `len` bytes, in a record of so many `lines` that ends at `head`. A long one is no part of a burst.
    pub fn pass(&mut self, head: u32, (lines, len): (u32, usize)) {
        if lines > 1 + WINDOW || len >= LONG {
            *self = Self { start: head, ..Self::default() };
        }
    }
}

/// The producer's side. A burst ends once its rank has received anything.
#[derive(Clone, Copy, Default)]
pub(super) struct WritePrefetcher {
    /// The packets that the rank had received by the last record; wrapping.
    received: u32,
    /// The lines of this burst so far, and those of the last.
    lines: u32,
    last_lines: u32,
}

impl WritePrefetcher {
    /// After a record of so many `lines` that ends at `tail`.
    #[inline(always)]
    pub fn follow(&mut self, ring: Ring, tail: u32, lines: u32, received: u32) {
        if received != self.received {
            *self = Self { received, lines: 0, last_lines: self.lines };
        }
        self.lines = self.lines.saturating_add(lines);
        let window = match lines {
            _ if lines <= 1 + WINDOW => WINDOW,
            _ if lines as usize <= LONG / LINE => LINES_OF_NEXT as u32,
            _ => 0,
        };
        let rest = self.last_lines.saturating_sub(self.lines);
        (0..rest.min(window)).for_each(|after| prefetch_for_write(address(ring, tail.wrapping_add(after))));
    }
}

#[inline(always)]
fn address(ring: Ring, position: u32) -> *const u8 {
    std::ptr::from_ref(&ring.lines[position as usize % LINES]).cast()
}

/// Asks for some lines of a ring from a position on.
#[inline(always)]
fn fetch_lines(ring: Ring, first: u32, count: u32) {
    (0..count).for_each(|after| prefetch(address(ring, first.wrapping_add(after))));
}

/// Asks for the payload of the record after the consumer's, which has so many lines and bytes. The processor finds one
/// that follows in the ring by itself, but not one in a tray.
pub(super) fn fetch_next(ring: Ring, consumer: &Consumer, (lines, len): (u32, usize), layout: &Layout) {
    if len >= LONG {
        return fetch_lines(ring, consumer.head().wrapping_add(lines), 2);
    }
    let next = consumer.after(ring, lines).and_then(|(line, note)| ring.lines_in_tray(line, note, layout));
    next.into_iter().flatten().take(LINES_OF_NEXT).for_each(|line| prefetch_for_write(std::ptr::from_ref(line).cast()));
}

/// Asks for the consumer's next head once its rank has written so many bytes. Ranks that exchange data write at the same time.
#[inline(always)]
pub(super) fn fetch_after_write(ring: Ring, consumer: &Consumer, len: usize) {
    if len >= LONG / 4 {
        fetch_lines(ring, consumer.head(), 1);
    }
}
