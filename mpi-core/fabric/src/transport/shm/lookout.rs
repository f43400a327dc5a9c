//! Fetches the body of a record side by side with its head.
//!
//! A consumer that finds a head, and only then asks for the lines behind it, waits for two crossings. Senders tend to
//! repeat their lengths. So while it polls, it also asks for as many lines as the last record had. And while it copies
//! one payload, it asks for the next.

use mpi_memory::{prefetch, prefetch_for_write};

use super::record::Ring;
use super::ring::Consumer;
use super::tray::WORTH_A_TRAY;
use crate::host::layout::{LINE, LINES, Layout};

/// After so many looks in vain it stops, so that rings which have fallen silent do not slow the polling of others.
const LOOKS: u8 = 255;
/// The copy itself keeps the rest of a longer payload coming.
const LINES_OF_NEXT: usize = 32;
/// The copy of so many bytes does not wait to hear where the next payload lies. It only asks for the next heads.
const LONG: usize = 16 << 10;

#[derive(Clone, Copy, Default)]
pub(super) struct Lookout {
    lines: u8,
    looks_left: u8,
}

impl Lookout {
    /// After a payload of `len` bytes.
    pub fn after(len: usize) -> Self {
        if len < WORTH_A_TRAY { Self { lines: len.div_ceil(LINE) as u8, looks_left: LOOKS } } else { Self::default() }
    }

    /// For each look that finds no record at a line.
    #[inline(always)]
    pub fn look(&mut self, ring: Ring, line: u32) {
        if self.looks_left != 0 {
            self.looks_left -= 1;
            fetch_lines(ring, line.wrapping_add(1), self.lines.into());
        }
    }
}

/// Asks for some lines of a ring from a position on.
#[inline(always)]
fn fetch_lines(ring: Ring, first: u32, count: usize) {
    (0..count).for_each(|after| prefetch(std::ptr::from_ref(&ring.lines[(first as usize + after) % LINES]).cast()));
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
