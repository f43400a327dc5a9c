//! Packets as the records of a ring.
//!
//! The first line holds the stamp, the header, and a payload of up to 40 bytes. A longer payload follows in lines of
//! its own, and the first line then tells how much of it is written, so that both sides can copy at the same time.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use super::ring::{Cells, Producer};
use crate::buffer::Source;
use crate::buffer::cache::prefetch_for_write;
use crate::transport::{Header, Payload};

pub(super) const LINE: usize = 64;
pub(super) const LINES: usize = 4096;
const INLINE: usize = 40;
/// The word of the first line where a short payload begins, or where the progress of a long one is kept.
const BODY: usize = 3;
/// How much of a payload is written before the consumer hears of it.
const PIECE: usize = 4096;
/// Short records start the next lap here if they can, so that they keep to few pages and stay in the cache.
const SHORT_LAP: u32 = 512;
/// In lines: beyond what the consumer's own polling fetches.
const WRITE_AHEAD: u32 = 6;

/// The note of the record by which a sender moves to the ring that its header names.
pub(super) const MOVE: u32 = u32::MAX - 1;

#[repr(C, align(64))]
pub(super) struct Line(pub [AtomicU64; LINE / 8]);

#[derive(Clone, Copy)]
pub(super) struct Ring {
    pub lines: &'static [Line; LINES],
    pub consumed: &'static AtomicU32,
}

impl Cells for Ring {
    const LINES: u32 = LINES as u32;

    #[inline(always)]
    fn stamp(&self, line: u32) -> &AtomicU64 {
        &self.lines[line as usize].0[0]
    }

    #[inline(always)]
    fn consumed(&self) -> &AtomicU32 {
        self.consumed
    }
}

#[inline(always)]
fn lines_for(len: usize) -> usize {
    if len <= INLINE { 1 } else { 1 + len.div_ceil(LINE) }
}

impl Ring {
    #[inline(always)]
    fn open(self, producer: &mut Producer, lines: usize, header: Header) -> Option<&'static [Line]> {
        let at = producer.tail % Self::LINES;
        if (at + lines as u32) / SHORT_LAP != at / SHORT_LAP {
            self.shorten_lap(producer, lines as u32);
        }
        let first = producer.reserve(self, lines as u32)? as usize;
        let record = &self.lines[first..first + lines];
        record[0].0[1].store(header[0], Relaxed);
        record[0].0[2].store(header[1], Relaxed);
        Some(record)
    }

    #[cold]
    fn shorten_lap(self, producer: &mut Producer, lines: u32) {
        if lines < SHORT_LAP / 8 && producer.tail.wrapping_sub(self.consumed.load(Relaxed)) < SHORT_LAP / 4 {
            producer.skip(self);
        }
    }

    /// Writes a packet, if there is room. With `early`, the consumer may start on it before it is whole.
    #[inline(always)]
    pub fn write(self, producer: &mut Producer, header: Header, payload: Source<'_>, early: bool) -> bool {
        if payload.len > INLINE {
            return self.write_long(producer, header, payload, early);
        }
        let Some(record) = self.open(producer, 1, header) else { return false };
        // SAFETY: the line is this producer's until it is published, and has `INLINE` bytes from `BODY` on.
        unsafe { payload.gather(0, payload.len, record[0].0[BODY..].as_ptr().cast_mut().cast()) };
        producer.publish(self, 1, payload.len as u32);
        // In a stream of short records, the lines ahead are then this core's by the time that they are written.
        prefetch_for_write(self.stamp(producer.tail.wrapping_add(WRITE_AHEAD) % Self::LINES).as_ptr().cast());
        true
    }

    #[inline(never)]
    fn write_long(self, producer: &mut Producer, header: Header, payload: Source<'_>, early: bool) -> bool {
        let Some(record) = self.open(producer, lines_for(payload.len), header) else { return false };
        let body = record[1..].as_ptr().cast_mut().cast::<u8>();
        let step = if early { PIECE } else { payload.len };
        for start in (0..payload.len).step_by(step) {
            let len = step.min(payload.len - start);
            // SAFETY: the record has room for the payload, and the consumer reads no further than it is told to.
            unsafe { payload.gather_long(start, len, body.add(start)) };
            record[0].0[BODY].store((start + len) as u64, Release);
            if start == 0 {
                producer.publish(self, record.len() as u32, payload.len as u32);
            }
        }
        true
    }

    /// Writes the record that moves this sender to another ring, if there is room.
    pub fn write_move(self, producer: &mut Producer, header: Header) -> bool {
        self.open(producer, 1, header).map(|_| producer.publish(self, 1, MOVE)).is_some()
    }

    /// The packet that the consumer has found. It must be dropped before its lines are released.
    #[inline(always)]
    pub fn packet(self, line: u32, len: u32) -> Packet {
        Packet { record: &self.lines[line as usize..][..lines_for(len as usize)], len: len as usize }
    }
}

pub(super) struct Packet {
    record: &'static [Line],
    len: usize,
}

impl Packet {
    #[inline(always)]
    pub fn header(&self) -> Header {
        [self.record[0].0[1].load(Relaxed), self.record[0].0[2].load(Relaxed)]
    }

    /// The number of its lines, once the producer has written them all.
    #[inline(always)]
    pub fn finish(self) -> u32 {
        if self.len > INLINE {
            self.written_beyond(self.len - 1);
        }
        self.record.len() as u32
    }

    /// The producer is in the middle of a copy, so this is a short wait unless it has lost its core.
    fn written_beyond(&self, offset: usize) -> usize {
        let mut spins = 0u32;
        loop {
            let written = self.record[0].0[BODY].load(Acquire) as usize;
            if written > offset {
                return written.min(self.len);
            }
            spins = spins.saturating_add(1);
            if spins < 2000 { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
    }
}

impl Payload for Packet {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn for_each_piece(&self, mut take: impl FnMut(usize, &[u8])) {
        if self.len <= INLINE {
            // SAFETY: the bytes lie in the first line, which nobody writes until the consumer releases it.
            return take(0, unsafe { std::slice::from_raw_parts(self.record[0].0[BODY..].as_ptr().cast(), self.len) });
        }
        let (body, mut done) = (self.record[1..].as_ptr().cast::<u8>(), 0);
        while done < self.len {
            let written = self.written_beyond(done);
            // SAFETY: the range lies in the record, and the producer is done with it until the record is released.
            take(done, unsafe { std::slice::from_raw_parts(body.add(done), written - done) });
            done = written;
        }
    }
}
