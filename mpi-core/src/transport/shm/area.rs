//! Memory where the members of a communicator each leave a part, and then all see all parts.
//!
//! Rounds use two halves in turn: nobody can be two rounds ahead of a member that is still reading.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::*};

use super::host::Host;
use super::record::{LINE, Line};
use super::segment::shared_struct;
use crate::buffer::Buffer;

/// How many communicators of a host can have an area at one time.
pub(super) const AREAS: usize = 64;
const HALF: usize = 512 << 10;

/// With CPUs to spare, each member polls the part of each other one. That pays for this many.
const MOST_POLLING: usize = 16;
/// The most that their parts may add up to.
pub(crate) const POLLED_BYTES: usize = 4096;
/// Each of them has this many lines: a stamp, then its part.
const POLLED_LINES: usize = POLLED_BYTES / LINE;
const STAMP: usize = 8;

shared_struct! {
    struct Control {
        departed: AtomicU32,
        arrived: AtomicU32,
    }
}

shared_struct! {
    pub(super) struct AreaMemory {
        control: Control,
        /// The last round for which all have arrived.
        released: AtomicU32,
        halves: [[Line; HALF / LINE]; 2],
    }
}

/// One member's hold on an area. Members call it for one round at a time, all with parts of the same length.
pub(crate) struct Area {
    host: &'static Host,
    memory: &'static AreaMemory,
    number: usize,
    member: usize,
    members: usize,
    round: AtomicU32,
}

/// A round that this member has arrived for.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    area: &'a Area,
    number: u32,
    len: usize,
}

impl Area {
    /// Whether so many members are better served by an area than by messages.
    pub fn suits(host: &Host, members: usize) -> bool {
        members > 1 && (host.crowded || members <= MOST_POLLING)
    }

    /// Joins an area that one of the members has taken for all.
    pub fn join(host: &'static Host, number: usize, member: usize, members: usize) -> Option<Self> {
        Some(Self { host, memory: host.areas.get(number)?, number, member, members, round: AtomicU32::new(0) })
    }

    /// Whether the members poll each other. Otherwise they count arrivals, and the last one releases the rest: with
    /// more ranks than CPUs, each of them then has to run only once in a round.
    #[inline]
    pub fn is_polled(&self) -> bool {
        !self.host.crowded
    }

    #[inline]
    pub fn holds(&self, len: usize) -> bool {
        len.saturating_mul(self.members) <= if self.is_polled() { POLLED_BYTES } else { HALF }
    }

    /// Starts a round with parts of `len` bytes.
    #[inline]
    pub fn begin(&self, len: usize) -> Round<'_> {
        assert!(self.holds(len));
        let number = self.round.load(Relaxed).wrapping_add(1);
        self.round.store(number, Relaxed);
        Round { area: self, number, len }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        let AreaMemory { control, released, halves } = self.memory;
        if control.departed.fetch_add(1, AcqRel) as usize == self.members - 1 {
            for word in [&control.departed, &control.arrived, released] {
                word.store(0, Relaxed);
            }
            for half in halves.iter().filter(|_| self.is_polled()) {
                (0..self.members).for_each(|member| half[member * POLLED_LINES].0[0].store(0, Relaxed));
            }
            self.host.return_area(self.number);
        }
    }
}

impl Round<'_> {
    #[inline]
    pub fn number(self) -> u32 {
        self.number
    }
    #[inline]
    fn half(self) -> &'static [Line] {
        &self.area.memory.halves[self.number as usize % 2]
    }

    #[inline]
    fn address(self, member: usize) -> *mut u8 {
        assert!(member < self.area.members);
        let offset = if self.area.is_polled() { member * POLLED_LINES * LINE + STAMP } else { member * self.len };
        self.half().as_ptr().cast_mut().cast::<u8>().wrapping_add(offset)
    }

    /// The part of a member: one's own to write before `arrive`, and any to read once the round is complete.
    #[inline]
    pub fn part(self, member: usize) -> Buffer {
        // SAFETY: `holds` keeps the part within the half, which stays mapped, and the rounds order all access to it.
        unsafe { Buffer::from_raw(self.address(member), self.len) }
    }

    /// Says that this member's part is written. True if the others have to be woken.
    ///
    /// Where arrivals are counted, the last member gets all the parts in a row, to change before anyone reads them.
    #[inline]
    pub fn arrive(self, if_last: impl FnOnce(&mut [u8])) -> bool {
        let Area { memory, member, members, .. } = *self.area;
        if self.area.is_polled() {
            self.half()[member * POLLED_LINES].0[0].store(self.number.into(), Release);
            return true;
        }
        if memory.control.arrived.fetch_add(1, AcqRel) as usize != members - 1 {
            return false;
        }
        memory.control.arrived.store(0, Relaxed);
        // SAFETY: the parts lie in a row within the half, and all the other members are waiting for the release.
        if_last(unsafe { std::slice::from_raw_parts_mut(self.address(0), members * self.len) });
        memory.released.store(self.number, Release);
        true
    }

    #[inline]
    pub fn is_complete(self) -> bool {
        let Area { memory, member, members, .. } = *self.area;
        if !self.area.is_polled() {
            return memory.released.load(Acquire) == self.number;
        }
        let stamp = |other: usize| self.half()[other * POLLED_LINES].0[0].load(Acquire);
        (0..members).all(|other| other == member || stamp(other) == u64::from(self.number))
    }
}
