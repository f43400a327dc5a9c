//! Keeps the line of a rank's next record in its cache, while it trades short packets one for one.
//!
//! A line that its consumer polls crosses between the cores twice: the producer takes it to write, and the consumer fetches
//! it to read. But in a *rally* the producer knows that it will write there as soon as its own wait ends. So it asks for
//! the line with each look, and the first crossing goes side by side with that of the packet which it waits for.
//!
//! Longer records and bursts lose by that, since their consumer then stops [asking for the other lines](super::lookout).

use mpi_memory::prefetch_for_write;

use crate::host::layout::Line;

/// So many short packets in a row make a rally, if something has come before each.
const STROKES: u8 = 2;
/// After so many looks it stops. The consumer may be waiting for a third rank, and each look of its own is slow meanwhile.
const LOOKS: u8 = 32;

#[derive(Default)]
pub(super) struct Rally {
    next: Option<&'static Line>,
    /// The packets that the rank had received by its last send; wrapping.
    received: u32,
    strokes: u8,
    looks: u8,
}

impl Rally {
    /// After a record of one line, which the `next` will follow. The rank has `received` so many packets.
    #[inline(always)]
    pub fn follow(&mut self, next: &'static Line, received: u32) {
        let strokes = if received == self.received { 0 } else { self.strokes.saturating_add(1) };
        *self = Self { next: Some(next), received, strokes, looks: 0 };
    }

    /// After any other record.
    #[inline(always)]
    pub fn end(&mut self, received: u32) {
        (self.received, self.strokes) = (received, 0);
    }

    /// For each look at all rings that finds nothing.
    #[inline(always)]
    pub fn look(&mut self) {
        if let Some(line) = self.next.filter(|_| self.strokes >= STROKES && self.looks < LOOKS) {
            self.looks += 1;
            prefetch_for_write(std::ptr::from_ref(line).cast());
        }
    }
}
