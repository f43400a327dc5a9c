//! Memory where the members of a communicator on a crowded host each leave a part, and then all see all parts.
//!
//! They count their arrivals, and the last one releases the rest, so each has to run only once in a round.
//! Rounds use two halves in turn: nobody can be two rounds ahead of a member that is still reading.

#![allow(unsafe_code)]

use mpi_fabric::host::Host;
use mpi_fabric::host::departures::Departures;
use mpi_fabric::host::layout::{LINE, Line, Loan};
use mpi_fabric::host::segment::shared_struct;
use mpi_fabric::host::sync::Ordering::*;
use mpi_fabric::host::sync::{AtomicU32, AtomicU64};
use mpi_memory::Buffer;

/// How many communicators of a host can have an area at one time.
const AREAS: usize = 64;
const HALF: usize = 512 << 10;

shared_struct! {
    struct Control {
        /// A count, under the sum of the signatures.
        arrived: AtomicU64,
    }
}

shared_struct! {
    struct AreaMemory {
        control: Control,
        departures: Departures,
        /// The last round for which all have arrived, under the sum of their signatures.
        released: AtomicU64,
        halves: [[Line; HALF / LINE]; 2],
    }
}

shared_struct! {
    struct Pool {
        /// A bit for each area in use. The first is set aside for `MPI_COMM_WORLD`.
        in_use: AtomicU64,
        areas: [AreaMemory; AREAS],
    }
}

const _: () = assert!(size_of::<Pool>() <= Loan::Areas.bytes(2));

impl Pool {
    /// A host with one rank has none.
    fn of(host: &Host) -> Option<&'static Self> {
        host.layout.lend(Loan::Areas).first()
    }
}

/// One member's hold on an area. Members call it for one round at a time, all with parts of the same length.
pub(crate) struct Area {
    pool: &'static Pool,
    memory: &'static AreaMemory,
    number: usize,
    host: &'static Host,
    /// Those of the members on the host.
    indices: Box<[usize]>,
    rank: usize,
    round: AtomicU32,
}

/// What a round is for. It has two bits of the signature.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    Barrier,
    Allreduce,
    Allgather,
    Alltoall,
}

/// A round that this member has arrived for.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    area: &'a Area,
    number: u32,
    len: usize,
    /// What the members must agree on.
    signature: u32,
}

impl Area {
    /// Whether so many members are better served by an area than by messages.
    pub fn suits(host: &Host, members: usize) -> bool {
        members > 1 && host.crowded
    }

    /// Takes the number of an area that is not in use.
    pub fn take(host: &Host) -> Option<usize> {
        // Adding one sets the lowest bit that is clear.
        let take = |bits: u64| Some(bits | (bits | 1).checked_add(1)?);
        let before = Pool::of(host)?.in_use.fetch_update(Acquire, Relaxed, take).ok()?;
        Some((before | 1).trailing_ones() as usize)
    }

    /// Joins an area that one of the members has taken for all.
    pub fn join(host: &'static Host, number: usize, indices: Box<[usize]>, rank: usize) -> Option<Self> {
        let pool = Pool::of(host)?;
        let memory = pool.areas.get(number)?;
        Some(Self { pool, memory, number, host, indices, rank, round: AtomicU32::new(0) })
    }

    #[inline]
    pub fn holds(&self, len: usize) -> bool {
        len.saturating_mul(self.indices.len()) <= HALF
    }

    /// Starts a round with parts of `len` bytes.
    #[inline]
    pub fn begin(&self, call: Call, len: usize) -> Round<'_> {
        assert!(self.holds(len));
        let number = self.round.load(Relaxed).wrapping_add(1);
        self.round.store(number, Relaxed);
        // Squaring keeps the sum of unlike signatures from being that of like ones.
        let plain = (len as u32) << 2 | call as u32;
        Round { area: self, number, len, signature: plain.wrapping_mul(plain << 1 | 1) }
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        let AreaMemory { control, departures, released, .. } = self.memory;
        if departures.leave(self.rank, self.indices.len(), |member| self.host.is_dead(self.indices[member])) {
            [&control.arrived, released].iter().for_each(|word| word.store(0, Relaxed));
            self.pool.in_use.fetch_and(!(1 << self.number), Release);
        }
    }
}

impl Round<'_> {
    /// The same round, in which the members must agree on a checksum too.
    #[inline(always)]
    pub fn with_checksum(self, checksum: u32) -> Self {
        Self { signature: self.signature ^ checksum, ..self }
    }

    #[inline]
    pub fn number(self) -> u32 {
        self.number
    }

    #[inline(always)]
    fn address(self, member: usize) -> *mut u8 {
        assert!(member < self.area.indices.len());
        let half = &self.area.memory.halves[self.number as usize % 2];
        half.as_ptr().cast_mut().cast::<u8>().wrapping_add(member * self.len)
    }

    /// The part of a member: one's own to write before `arrive`, and any to read once the round is complete.
    #[inline]
    pub fn part(self, member: usize) -> Buffer {
        // SAFETY: `holds` keeps the part within the half, which stays mapped, and the rounds order all access to it.
        unsafe { Buffer::from_raw(self.address(member), self.len) }
    }

    /// Says that this member's part is written. True if the others have to be woken.
    ///
    /// The last member gets all the parts side by side, to change before anyone reads them.
    #[inline]
    pub fn arrive(self, if_last: impl FnOnce(&mut [u8])) -> bool {
        let (memory, members) = (self.area.memory, self.area.indices.len());
        let arrived =
            memory.control.arrived.fetch_add(pair(1, self.signature), AcqRel).wrapping_add(pair(1, self.signature));
        if arrived as u32 as usize != members {
            return false;
        }
        memory.control.arrived.store(0, Relaxed);
        // SAFETY: the parts are adjacent within the half, and all the other members are waiting for the release.
        if_last(unsafe { std::slice::from_raw_parts_mut(self.address(0), members * self.len) });
        memory.released.store(pair(self.number, (arrived >> 32) as u32), Release);
        true
    }

    /// Once all have arrived: whether they have come for the same kind of call, with parts of the same length.
    #[inline]
    pub fn outcome(self) -> Option<bool> {
        let released = self.area.memory.released.load(Acquire);
        let sum = self.signature.wrapping_mul(self.area.indices.len() as u32);
        (released as u32 == self.number).then_some(released == pair(self.number, sum))
    }
}

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
