//! The records that are written and read in few instructions: those too short for a tray, and their copies in
//! [balls](super::rally).
//!
//! ```text
//! in a ring    │ stamp │ header │ up to 40 B │      or    │ stamp │ header │            │ up to 512 B ...
//! in a ball    │ stamp │ header │ up to 104 B                  │
//! ```

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Release};

use mpi_base::peer::Peer;
use mpi_memory::{Contiguous, Source, prefetch_for_write};

use super::Shm;
use super::record::{BODY, IN_TRAY, INLINE, Ring, SHORT_LAP, begin, header_of, lines_for};
use super::ring::{Consumer, Producer};
use super::tray::WORTH_A_TRAY;
use crate::host::layout::{LINE, LINES, Line, RINGS};
use crate::transport::Header;

/// The longest payload that a ball holds.
pub(super) const LONGEST_IN_BALL: usize = INLINE + LINE;
/// A note has this bit if a ball has a copy of its record.
const IN_BALL: u32 = IN_TRAY << 1;
/// And this one too if that ball is the receiver's.
const IN_RECEIVERS: u32 = IN_TRAY << 2;
/// That of the copy has the number of the ring too, from this bit on. Rings count their positions apart.
const RING_SHIFT: u32 = u16::BITS;

const _: () = assert!((RINGS as u32) << RING_SHIFT <= IN_TRAY);

/// Which of the balls of two ranks a record names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Whose {
    Senders,
    Receivers,
}

impl Whose {
    #[inline(always)]
    pub fn other(self) -> Self {
        if self == Self::Senders { Self::Receivers } else { Self::Senders }
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        IN_BALL | if self == Self::Receivers { IN_RECEIVERS } else { 0 }
    }
}

/// Takes lines for writing.
#[inline(always)]
fn claim(lines: &[Line]) {
    for line in lines {
        prefetch_for_write(line.0.as_ptr().cast());
    }
}

/// A ball, for the copy of a record of the ring of some number.
#[derive(Clone, Copy)]
pub(super) struct Ball {
    pub lines: &'static [Line; 2],
    pub whose: Whose,
    pub ring: u32,
}

impl Ball {
    /// What the note of that copy has beside its length.
    #[inline(always)]
    fn bits(self) -> u32 {
        self.whose.bits() | self.ring << RING_SHIFT
    }

    /// Takes its first line for writing, and the second if the copy is likely to be `wide`.
    #[inline(always)]
    pub fn claim(self, is_wide: bool) {
        claim(&self.lines[..1]);
        if is_wide {
            claim(&self.lines[1..]);
        }
    }

    /// The copy of a consumer's next record, if it has come. This rank does not hold the ball.
    #[inline(always)]
    pub fn copy_of_next(self, consumer: Consumer) -> Option<Short> {
        let note = consumer.note_of_next(self.lines[0].0[0].load(Acquire))?;
        let is_copy = (note ^ self.bits()) as usize <= LONGEST_IN_BALL;
        is_copy.then_some(Short { head: &self.lines[0], payload: byte_of(self.lines, 8 * BODY), note })
    }
}

#[inline(always)]
fn byte_of(lines: &[Line], offset: usize) -> *mut u8 {
    lines.as_ptr().cast::<u8>().cast_mut().wrapping_add(offset)
}

/// Where a payload of `len` bytes lies in the lines of its record.
#[inline(always)]
fn payload_in(record: &[Line], len: usize) -> *mut u8 {
    byte_of(record, if len <= INLINE { 8 * BODY } else { LINE })
}

/// A short packet that has come.
#[derive(Clone, Copy)]
pub(super) struct Short {
    head: &'static Line,
    /// As many bytes as the low half of the note says lie here, in the same record or ball.
    payload: *const u8,
    note: u32,
}

impl Short {
    /// The record that the consumer has found at a line, if its note shows it to be one.
    #[inline(always)]
    pub fn of(ring: Ring, line: u32, note: u32) -> Option<Self> {
        let len = Some((note & !(IN_BALL | IN_RECEIVERS)) as usize).filter(|&len| len < WORTH_A_TRAY)?;
        let record = &ring.lines[line as usize % LINES..][..lines_for(len) as usize];
        Some(Self { head: &record[0], payload: payload_in(record, len), note })
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.note as u16)
    }

    /// The ball that its receiver gets with it.
    #[inline(always)]
    pub fn ball(self) -> Option<Whose> {
        (self.note & IN_BALL != 0).then_some(if self.note & IN_RECEIVERS == 0 {
            Whose::Senders
        } else {
            Whose::Receivers
        })
    }

    /// Lends its header and its payload.
    #[inline(always)]
    pub fn read(self, take: impl FnOnce(Header, &[u8])) {
        // SAFETY: the bytes lie in the record or the ball, and were written before its stamp. Nobody writes them again until
        // the consumer releases the record, or gives the ball away.
        take(header_of(self.head), unsafe { std::slice::from_raw_parts(self.payload, self.len()) });
    }
}

impl Shm {
    /// As [`send_fast`](Self::send_fast), for any payload.
    #[inline(never)]
    pub(super) fn send_if_short(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> Option<()> {
        // SAFETY: the source has these bytes, and a send only reads them and keeps nothing.
        self.send_fast(peer, header, unsafe { Contiguous::new(payload.address()?.cast_mut(), payload.len) })
    }
}

/// Room for a short packet in the middle of a lap, and the packet.
pub(super) struct Opening<'a> {
    ring: Ring,
    producer: &'a mut Producer,
    record: &'static [Line],
    header: Header,
    payload: Contiguous,
}

impl<'a> Opening<'a> {
    /// `None` unless the producer knows of that room.
    #[inline(always)]
    pub fn find(ring: Ring, producer: &'a mut Producer, header: Header, payload: Contiguous) -> Option<Self> {
        let lines = (payload.len() < WORTH_A_TRAY).then(|| lines_for(payload.len()))?;
        (producer.knows_of_room::<Ring>(lines) && producer.tail % SHORT_LAP + lines < SHORT_LAP).then_some(())?;
        let record = ring.lines.get(producer.tail as usize % LINES..)?.get(..lines as usize)?;
        Some(Self { ring, producer, record, header, payload })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.payload.len()
    }

    /// Writes the packet, and first a copy into a `ball` that this rank holds, if it fits there. True if it does.
    #[inline(always)]
    pub fn fill(self, ball: Option<Ball>) -> bool {
        let Self { ring, producer, record, header, payload } = self;
        let ball = ball.filter(|_| payload.len() <= LONGEST_IN_BALL);
        // A consumer that waits is polling all these lines, so they cross side by side.
        if record.len() > 1 || ball.is_some() {
            claim(record);
        }
        if let Some(Ball { lines, .. }) = ball {
            // SAFETY: the payload fits behind the header, and the other rank reads none of it before the stamp.
            unsafe { payload.gather(byte_of(lines, 8 * BODY)) };
            begin(&lines[0], header);
        }
        producer.publish_after(
            ring,
            record.len() as u32,
            payload.len() as u32 | ball.map_or(0, |ball| ball.whose.bits()),
            #[inline(always)]
            |stamp| {
                if let Some(ball) = ball {
                    ball.lines[0].0[0].store(stamp | u64::from(ball.bits()) << 32, Release);
                }
                // SAFETY: the record has the lines for the payload, and they are free.
                unsafe { payload.gather(payload_in(record, payload.len())) };
                begin(&record[0], header);
            },
        );
        if record.len() == 1 {
            ring.write_ahead(producer);
        }
        ball.is_some()
    }
}
