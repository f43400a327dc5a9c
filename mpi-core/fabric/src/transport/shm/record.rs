//! Packets as the records of a ring.
//!
//! The first line holds the stamp, the header, and a payload of up to 40 bytes. A longer payload follows in lines of
//! its own, or lies in a tray. The first line then tells how much of it is written, so that both sides can copy at the
//! same time.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use mpi_memory::{Source, Stores, prefetch_for_write};

use super::ring::{Cells, Producer};
use super::tray::{Tray, WORTH_A_TRAY};
use crate::deaths;
use crate::host::Host;
use crate::host::layout::{LINE, LINES, Layout, Line};
use crate::transport::{Header, LONGEST_IN_ONE_PIECE, Payload};

/// The most bytes of payload that share a cache line with their header.
pub(super) const INLINE: usize = 40;
/// The word of the first line where a short payload begins, or where the progress of a long one is kept.
pub(super) const BODY: usize = 3;
/// The word that holds the number of a tray.
const TRAY: usize = 4;
/// That which holds the index of a long payload's writer, so that the consumer does not wait for one that has died.
const WRITER: usize = 5;
/// How much of a payload is written before the consumer first hears of it, unless little would be left; and at most before
/// it hears again.
const PIECE: usize = LONGEST_IN_ONE_PIECE / 2;
const LONGEST_PIECE: usize = 4 * PIECE;
/// Short records start the next lap here if they can, so that they keep to few pages and stay in the cache.
pub(super) const SHORT_LAP: u32 = 512;
/// In lines. Further ahead, bursts gain a little and a stream loses more.
const WRITE_AHEAD: u32 = 6;

/// The note of the record by which a sender moves to the ring that its header names.
pub(super) const MOVE: u32 = u32::MAX - 1;
/// That of a sender's last record in a private ring.
pub(super) const LEAVE: u32 = u32::MAX - 2;
/// Any other note is the length of the payload, with this bit if that lies in a tray. A [short](super::short) one may
/// have higher bits too.
pub(super) const IN_TRAY: u32 = 1 << 24;

/// Those of a record whose payload has `len` bytes, and is in no tray.
#[inline(always)]
pub(super) fn lines_for(len: usize) -> u32 {
    if len <= INLINE { 1 } else { 1 + len.div_ceil(LINE) as u32 }
}

#[inline(always)]
pub(super) fn header_of(head: &Line) -> Header {
    [head.0[1].load(Relaxed), head.0[2].load(Relaxed)]
}

/// Writes a header, and gives the room for `INLINE` bytes behind it.
#[inline(always)]
pub(super) fn begin(head: &Line, header: Header) -> *mut u8 {
    head.0[1].store(header[0], Relaxed);
    head.0[2].store(header[1], Relaxed);
    head.0[BODY..].as_ptr().cast_mut().cast()
}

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

/// How a payload of more than `INLINE` bytes is written.
#[derive(Clone, Copy)]
pub(super) struct Carriage {
    /// Whether the consumer may start on it before it is whole.
    pub early: bool,
    /// The sender's index on the host.
    pub writer: u32,
    pub tray: Option<Tray>,
    pub stores: Stores,
}

impl Carriage {
    /// For a payload of `len` bytes, through the cache.
    #[inline(always)]
    pub fn new(host: &Host, tray: Option<Tray>, len: usize) -> Self {
        let is_owned = tray.is_some_and(|tray| len <= 2 * tray.warm);
        let stores = if is_owned { Stores::Owned } else { Stores::Claiming };
        Self { early: !host.crowded, writer: host.index as u32, tray, stores }
    }
}

impl Ring {
    /// The ring that all senders to a port take turns at.
    #[inline]
    pub fn inbox(layout: &Layout, port: usize) -> Self {
        Self { lines: &layout.inboxes[port], consumed: &layout.counters[port * (1 + layout.rings_each())].value }
    }

    /// One of those that a single sender has at a port.
    pub fn private(layout: &Layout, port: usize, number: usize) -> Self {
        let consumed = &layout.counters[port * (1 + layout.rings_each()) + 1 + number].value;
        Self { lines: &layout.rings[port * layout.rings_each() + number], consumed }
    }

    /// That of a position.
    #[inline(always)]
    fn line(self, position: u32) -> &'static Line {
        &self.lines[position as usize % LINES]
    }

    /// The first of `lines` lines for a record, if there is room.
    fn open(self, producer: &mut Producer, lines: usize) -> Option<u32> {
        let (at, lines) = (producer.tail % Self::LINES, lines as u32);
        if (at + lines) / SHORT_LAP != at / SHORT_LAP
            && lines < SHORT_LAP / 8
            && producer.tail.wrapping_sub(self.consumed.load(Relaxed)) < SHORT_LAP / 4
        {
            producer.skip(self);
        }
        producer.reserve(self, lines)
    }

    /// Writes a packet, if there is room.
    #[inline(always)]
    pub fn write(self, producer: &mut Producer, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        if payload.len > INLINE {
            return self.write_long(producer, header, payload, carriage);
        }
        if self.open(producer, 1).is_none() {
            return false;
        }
        // SAFETY: `begin` gives room for `INLINE` bytes.
        unsafe { payload.gather(0, payload.len, begin(self.line(producer.tail), header)) };
        producer.publish(self, 1, payload.len as u32);
        self.write_ahead(producer);
        true
    }

    /// In a stream of records of one line, the lines ahead are then this core's by the time that they are written.
    #[inline(always)]
    pub fn write_ahead(self, producer: &Producer) {
        prefetch_for_write(self.line(producer.tail.wrapping_add(WRITE_AHEAD)).0.as_ptr().cast());
    }

    /// As `write`, for a payload of more than `INLINE` bytes.
    #[inline(never)]
    fn write_long(self, producer: &mut Producer, header: Header, payload: Source<'_>, carriage: Carriage) -> bool {
        let body_lines = lines_for(payload.len) as usize - 1;
        let lines = if carriage.tray.is_some() { 1 } else { 1 + body_lines };
        let Some(first) = self.open(producer, lines) else { return false };
        // The consumer polls this line and takes it away after each store, so it is written after the first piece, at one go.
        let head = &self.lines[first as usize];
        // It also keeps asking for those of a short body.
        let polled = if payload.len < WORTH_A_TRAY { lines } else { 1 };
        self.lines[first as usize..][..polled].iter().for_each(|line| prefetch_for_write(line.0.as_ptr().cast()));
        let (body, flag) = match carriage.tray {
            Some(tray) => (&tray.lines[..body_lines], IN_TRAY),
            None => (&self.lines[first as usize + 1..][..body_lines], 0),
        };
        let body = body.as_ptr().cast_mut().cast::<u8>();
        // While a later chunk of a message is written, the consumer has the last one to copy.
        let is_early = carriage.early && payload.is_first() && payload.len > LONGEST_IN_ONE_PIECE;
        let (mut start, mut step) = (0, if is_early { PIECE } else { payload.len });
        while start < payload.len {
            let len = step.min(payload.len - start);
            // SAFETY: the body has room for the payload, and the consumer reads no further than it is told to.
            unsafe { payload.gather_long(start, len, body.add(start), carriage.stores) };
            head.0[BODY].store((start + len) as u64, Release);
            if start == 0 {
                begin(head, header);
                head.0[WRITER].store(carriage.writer.into(), Relaxed);
                head.0[TRAY].store(carriage.tray.map_or(0, |tray| tray.number).into(), Relaxed);
                producer.publish(self, lines as u32, payload.len as u32 | flag);
            }
            // Each look of the consumer's holds the producer up, and a tray fills twice as fast as it empties.
            (start, step) = (start + len, if carriage.tray.is_some() { 2 * step } else { LONGEST_PIECE.min(2 * step) });
        }
        true
    }

    /// Writes a `MOVE` or a `LEAVE` with the number of a private ring and the index of its sender, if there is room.
    pub fn write_notice(self, producer: &mut Producer, note: u32, [number, sender]: [u32; 2]) -> bool {
        let head = self.open(producer, 1).map(|first| begin(self.line(first), [number.into(), sender.into()]));
        head.map(|_| producer.publish(self, 1, note)).is_some()
    }

    /// Takes a producer past what one that has died has published since it was where this one is.
    pub fn mend(self, producer: &mut Producer) {
        producer.pass_published(self, |note| if note < IN_TRAY { lines_for(note as usize) } else { 1 });
    }

    /// The header of the record that the consumer has found.
    #[inline(always)]
    pub fn header(self, line: u32) -> Header {
        header_of(self.line(line))
    }

    /// The lines of the payload of a record that has come, if those are in a tray.
    pub fn lines_in_tray(self, line: u32, note: u32, layout: &Layout) -> Option<&'static [Line]> {
        let len = note.checked_sub(IN_TRAY).filter(|&len| len < IN_TRAY)?;
        Some(&self.tray(line, layout).lines[..(len as usize).div_ceil(LINE)])
    }

    fn tray(self, line: u32, layout: &Layout) -> Tray {
        Tray::numbered(layout, self.lines[line as usize].0[TRAY].load(Relaxed) as u32)
    }

    /// The payload of any other packet. It must be dropped before its lines are released.
    pub fn long_payload(self, line: u32, note: u32, host: &'static Host) -> LongPayload {
        let (head, len) = (&self.lines[line as usize], (note & !IN_TRAY) as usize);
        let tray = (note & IN_TRAY != 0).then(|| self.tray(line, &host.layout));
        let body = tray.map_or_else(|| &self.lines[line as usize + 1..], |tray| tray.lines);
        LongPayload { head, body: &body[..len.div_ceil(LINE)], len, tray, host, is_torn: Cell::new(false) }
    }
}

pub(super) struct LongPayload {
    head: &'static Line,
    body: &'static [Line],
    len: usize,
    tray: Option<Tray>,
    host: &'static Host,
    is_torn: Cell<bool>,
}

impl LongPayload {
    /// The number of its record's lines in the ring.
    pub fn lines(&self) -> u32 {
        if self.tray.is_some() { 1 } else { 1 + self.body.len() as u32 }
    }

    /// Its tray, once the producer has written all.
    pub fn finish(self) -> Option<Tray> {
        self.written_beyond(self.len - 1);
        self.tray
    }

    /// The producer is in the middle of a copy, so this is a short wait unless it has lost its core. `None` if it has died.
    fn written_beyond(&self, offset: usize) -> Option<usize> {
        let mut spins = 0u32;
        loop {
            let written = self.head.0[BODY].load(Acquire) as usize;
            if written > offset {
                return Some(written.min(self.len));
            }
            spins = spins.saturating_add(1);
            if spins < 2000 {
                std::hint::spin_loop();
            } else if self.host.is_dead(self.head.0[WRITER].load(Relaxed) as usize) {
                // It may have written more just before.
                self.is_torn.set(self.head.0[BODY].load(Acquire) as usize <= offset);
                if self.is_torn.get() {
                    return None;
                }
            } else {
                std::thread::yield_now();
            }
        }
    }
}

impl Payload for LongPayload {
    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn is_written_next(&self) -> bool {
        self.tray.is_some()
    }

    #[inline(always)]
    fn is_torn(&self) -> bool {
        self.is_torn.get()
    }

    #[inline(always)]
    fn comes_whole(&self) -> bool {
        !deaths::are_tolerated() || self.written_beyond(self.len - 1).is_some()
    }

    #[inline(always)]
    fn for_each_piece(&self, mut take: impl FnMut(usize, &[u8])) {
        let (body, mut done) = (self.body.as_ptr().cast::<u8>(), 0);
        while done < self.len
            && let Some(written) = self.written_beyond(done)
        {
            // SAFETY: the range lies in the body, and the producer is done with it until the record is released.
            take(done, unsafe { std::slice::from_raw_parts(body.add(done), written - done) });
            done = written;
        }
    }
}
