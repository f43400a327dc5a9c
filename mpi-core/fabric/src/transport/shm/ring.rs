//! A queue of records, each a whole number of cache lines, from one producer to one consumer.
//!
//! The first word of a record is its stamp, which is written last and names the record's position. The consumer polls
//! that word alone, so a short record costs one cache line. Positions count lines, and wrap.

use crate::host::sync::{AtomicU32, AtomicU64, Ordering::*};

/// The memory of a ring, all zero at first.
pub(super) trait Cells: Copy {
    /// A power of two.
    const LINES: u32;

    /// The first word of a line.
    fn stamp(&self, line: u32) -> &AtomicU64;

    /// The position up to which the consumer is done.
    fn consumed(&self) -> &AtomicU32;
}

/// The note of a record that stands for the rest of the lap.
const SKIP: u32 = u32::MAX;

/// The low half of the stamp at a position. It is not zero in the first lap.
#[inline(always)]
fn mark(position: u32) -> u32 {
    !position
}

/// Where the producer is. All zero at first.
#[derive(Clone, Copy, Default)]
pub(super) struct Producer {
    pub tail: u32,
    /// The consumer's position when it was last read.
    pub consumed: u32,
}

impl Producer {
    /// Whether so many lines were free when the consumer's position was last read.
    #[inline(always)]
    pub fn knows_of_room<C: Cells>(&self, lines: u32) -> bool {
        self.tail.wrapping_sub(self.consumed) + lines <= C::LINES
    }

    /// The same, but it reads that position again if need be.
    #[inline(always)]
    pub fn has_room<C: Cells>(&mut self, cells: C, lines: u32) -> bool {
        self.knows_of_room::<C>(lines) || {
            self.consumed = cells.consumed().load(Acquire);
            self.knows_of_room::<C>(lines)
        }
    }

    /// The first of `lines` adjacent free lines, if there are any.
    #[inline(always)]
    pub fn reserve<C: Cells>(&mut self, cells: C, lines: u32) -> Option<u32> {
        if self.tail % C::LINES + lines > C::LINES {
            self.skip(cells)?;
        }
        self.has_room(cells, lines).then_some(self.tail % C::LINES)
    }

    /// Goes on to the start of the next lap.
    #[cold]
    pub fn skip<C: Cells>(&mut self, cells: C) -> Option<()> {
        let rest = C::LINES - self.tail % C::LINES;
        self.has_room(cells, rest).then(|| self.publish(cells, rest, SKIP))
    }

    /// Hands the reserved lines to the consumer, with a note from which it can tell their number.
    #[inline(always)]
    pub fn publish<C: Cells>(&mut self, cells: C, lines: u32, note: u32) {
        self.publish_after(cells, lines, note, |_| {});
    }

    /// The same, after `show` has had the stamp. The consumer may go by a copy that it makes.
    #[inline(always)]
    pub fn publish_after<C: Cells>(&mut self, cells: C, lines: u32, note: u32, show: impl FnOnce(u64)) {
        let next = self.tail.wrapping_add(lines);
        // An old payload where the consumer looks next must not pass for a stamp. If that line is still unread it
        // holds a stamp of the last lap, so only a free line is ever changed here.
        let ahead = cells.stamp(next % C::LINES);
        if ahead.load(Relaxed) as u32 == mark(next) {
            ahead.store((!mark(next)).into(), Relaxed);
        }
        let stamp = u64::from(note) << 32 | u64::from(mark(self.tail));
        show(stamp);
        cells.stamp(self.tail % C::LINES).store(stamp, Release);
        self.tail = next;
    }

    /// Moves past the records that another producer has published from here on. `lines` gives a record's by its note.
    #[cold]
    pub fn pass_published<C: Cells>(&mut self, cells: C, lines: impl Fn(u32) -> u32) {
        while let stamp = cells.stamp(self.tail % C::LINES).load(Acquire)
            && stamp as u32 == mark(self.tail)
        {
            self.tail = self.tail.wrapping_add(match (stamp >> 32) as u32 {
                SKIP => C::LINES - self.tail % C::LINES,
                note => lines(note),
            });
        }
    }
}

/// What the consumer finds.
pub(super) enum Next {
    Nothing,
    /// Room was freed, and a record may follow.
    Skipped,
    Record {
        line: u32,
        note: u32,
    },
}

/// Where the consumer is.
#[derive(Clone, Copy, Default)]
pub(super) struct Consumer {
    head: u32,
}

impl Consumer {
    /// Where the last consumer has stopped.
    pub fn resuming<C: Cells>(cells: C) -> Self {
        Self { head: cells.consumed().load(Relaxed) }
    }

    /// Its position.
    #[inline(always)]
    pub fn head(&self) -> u32 {
        self.head
    }

    /// The note of a stamp, if that is the one of the next record.
    #[inline(always)]
    pub fn note_of_next(&self, stamp: u64) -> Option<u32> {
        (stamp as u32 == mark(self.head)).then_some((stamp >> 32) as u32)
    }

    /// Whether a record waits. Any thread may ask.
    pub fn has_record<C: Cells>(cells: C) -> bool {
        let head = cells.consumed().load(Relaxed);
        cells.stamp(head % C::LINES).load(Relaxed) as u32 == mark(head)
    }

    /// The line and the note of the record after one of so many lines, if that has come.
    #[inline(always)]
    pub fn after<C: Cells>(&self, cells: C, lines: u32) -> Option<(u32, u32)> {
        let position = self.head.wrapping_add(lines);
        let stamp = cells.stamp(position % C::LINES).load(Acquire);
        (stamp as u32 == mark(position)).then_some((position % C::LINES, (stamp >> 32) as u32))
    }

    #[inline(always)]
    pub fn next<C: Cells>(&mut self, cells: C) -> Next {
        let line = self.head % C::LINES;
        match self.note_of_next(cells.stamp(line).load(Acquire)) {
            None => Next::Nothing,
            Some(SKIP) => {
                self.release(cells, C::LINES - line);
                Next::Skipped
            }
            Some(note) => Next::Record { line, note },
        }
    }

    /// Gives back the lines of the record that `next` found.
    #[inline(always)]
    pub fn release<C: Cells>(&mut self, cells: C, lines: u32) {
        self.head = self.head.wrapping_add(lines);
        cells.consumed().store(self.head, Release);
    }
}
