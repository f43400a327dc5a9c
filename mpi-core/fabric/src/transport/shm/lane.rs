//! A private ring, as its sender holds it.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi_memory::{Contiguous, Source, Stores};

use super::gauge::Gauge;
use super::lookout::WritePrefetcher;
use super::record::{Carriage, LEAVE, Ring, lines_for};
use super::ring::Producer;
use super::short::Opening;
use crate::host::layout::{LINE, Layout, RingTable};
use crate::transport::Header;

#[derive(Clone, Copy)]
pub(super) struct Lane {
    ring: Ring,
    producer: Producer,
    gauge: Gauge,
    prefetcher: WritePrefetcher,
    number: u32,
    /// Where the producer was when it was last asked whether it is idle.
    rested_at: u32,
}

impl Lane {
    /// Takes one of a port's rings that is not in use, or else says that one is wanted.
    pub fn take(layout: &Layout, port: usize) -> Option<Self> {
        let table = &layout.ring_tables[port];
        let take = |bits: u32| ((bits.trailing_ones() as usize) < layout.rings_each()).then(|| bits | (bits + 1));
        let taken = table.in_use.fetch_update(Acquire, Relaxed, take);
        table.is_wanted.store(taken.is_err().into(), Relaxed);
        let number = taken.ok()?.trailing_ones();
        let ring = Ring::private(layout, port, number as usize);
        let tail = ring.consumed.load(Relaxed);
        Some(Self {
            ring,
            producer: Producer { tail, consumed: tail },
            gauge: Gauge::default(),
            prefetcher: WritePrefetcher::default(),
            number,
            rested_at: !tail,
        })
    }

    pub fn number(&self) -> u32 {
        self.number
    }

    /// Gives the ring back, if nothing has been written since the last call and another sender wants it. All must have
    /// been read, so that later packets overtake none.
    pub fn leave_if_idle(&mut self, table: &RingTable) -> bool {
        std::mem::replace(&mut self.rested_at, self.producer.tail) == self.producer.tail
            && table.is_wanted.load(Relaxed) != 0
            && self.ring.consumed.load(Acquire) == self.producer.tail
            && self.ring.write_notice(&mut self.producer, LEAVE, [self.number, 0])
    }

    /// Whether so many bytes of the ring are free.
    pub fn has_room(&mut self, len: usize) -> bool {
        self.producer.has_room(self.ring, len.div_ceil(LINE) as u32)
    }

    /// Has `fill` write a short packet, if that takes no more than a few stores. The rank has `received` so many.
    #[inline(always)]
    pub fn write_short(
        &mut self,
        (header, payload): (Header, Contiguous),
        received: u32,
        fill: impl FnOnce(Opening<'_>),
    ) -> Option<()> {
        fill(Opening::find(self.ring, &mut self.producer, header, payload)?);
        if let lines @ 2.. = lines_for(payload.len()) {
            self.prefetcher.follow(self.ring, self.producer.tail, lines, received);
        }
        Some(())
    }

    /// Writes a packet, if there is room.
    #[inline(always)]
    pub fn write(&mut self, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        if Gauge::is_for(payload.len) && carriage.stores == Stores::Claiming && payload.address().is_some() {
            return self.write_gauged(header, payload, carriage);
        }
        self.ring.write(&mut self.producer, header, payload, carriage)
    }

    /// The same, and it asks for the lines of the packets that are likely to follow. The rank has `received` so many.
    #[inline(always)]
    pub fn write_in_burst(&mut self, header: Header, payload: Source<'_>, carriage: Carriage, received: u32) -> bool {
        let before = self.producer.tail;
        let has_gone = self.write(header, payload, carriage);
        if has_gone {
            self.prefetcher.follow(self.ring, self.producer.tail, self.producer.tail.wrapping_sub(before), received);
        }
        has_gone
    }

    #[inline(never)]
    fn write_gauged(&mut self, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        self.gauge.write(payload.len, |stores| {
            self.ring.write(&mut self.producer, header, payload, Carriage { stores, ..carriage })
        })
    }
}
