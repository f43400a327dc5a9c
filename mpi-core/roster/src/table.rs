//! The layout of the shared memory. Every field is an atomic, so no other process can break this one's type rules.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use rustix::thread::futex;

use crate::MAX_STATEMENT;
use crate::error::{Error, failed_to};

/// The most bytes that a card holds.
pub const MAX_CARD: usize = 128;

/// The most bytes that a notice holds.
pub const MAX_NOTICE: usize = 480;
/// How many notices each rank has.
pub const NOTICES: usize = 2;

/// Changes whenever the layout or its meaning does.
pub(crate) const VERSION: u32 = 5;

/// The values of [`Header::abort_stage`] after the initial 0.
pub(crate) const ABORT_CLAIMED: u32 = 1;
pub(crate) const ABORT_WRITTEN: u32 = 2;

/// In [`Slot::answered`]: the statement is the backtrace of a crash.
pub(crate) const CRASHED: u32 = u32::MAX;
/// The same for the message of a rank that ends a part of the job.
pub(crate) const ABORTED: u32 = u32::MAX - 1;

#[repr(C, align(64))]
pub(crate) struct Header {
    // These two keep their places in every version.
    pub cookie: AtomicU64,
    pub version: AtomicU32,
    pub bell_descriptor: AtomicU32,
    pub bell_inode: AtomicU64,
    pub pid_namespace: AtomicU64,
    /// The latest round that any rank has entered.
    pub round: AtomicU32,
    /// How many times ranks have left, over all rounds. A futex.
    pub departures: AtomicU32,
    /// A futex.
    pub abort_stage: AtomicU32,
    pub abort_rank: AtomicU32,
    pub abort_code: AtomicU32,
    /// How many times `mpiexec` has asked what the ranks wait for.
    pub inquiry: AtomicU32,
    /// 1 once ranks may start MPI. A futex.
    pub admission: AtomicU32,
    /// How many mistakes the ranks' checkers have reported.
    pub mistakes: AtomicU32,
    /// The ranks of the job, and how many of them are on this host.
    pub size: AtomicU32,
    pub seats: AtomicU32,
    /// The slots of all hosts; 0 if `mpiexec` knows of no other host.
    pub universe: AtomicU32,
    /// How many times ranks have come to a fence.
    pub arrivals: AtomicU32,
    /// How many fences all hosts are through. A futex.
    pub fences: AtomicU32,
    /// 1 if the job outlives its ranks.
    pub tolerates_faults: AtomicU32,
    /// In such a job, the latest round in which a rank has come through the start of MPI.
    pub started_round: AtomicU32,
    /// How many ranks of the job have died. A futex.
    pub deaths: AtomicU32,
    /// Where the query at the desk stands, and whose it is. A futex.
    pub desk_stage: AtomicU32,
    /// The query, and then its answer.
    pub desk: Bytes<2048>,
    pub abort_message: Bytes<16384>,
}

#[repr(C, align(64))]
pub(crate) struct Slot {
    /// An [`Occupancy`].
    pub occupancy: AtomicU64,
    pub rank: AtomicU32,
    pub app_number: AtomicU32,
    /// A bit for each notice that the rank has posted since the last fence.
    pub posted: AtomicU32,
    /// How many times the rank has come to a fence.
    pub arrivals: AtomicU32,
    /// 1 once it is among the dead.
    pub is_dead: AtomicU32,
    /// The error code with which it ends a part of the job.
    pub abort_code: AtomicU32,
    /// The latest round in which the rank has published or left. A futex.
    pub settled_round: AtomicU32,
    /// The round that `card` belongs to.
    pub card_round: AtomicU32,
    pub card: Bytes<MAX_CARD>,
    /// The inquiry that `statement` answers.
    pub answered: AtomicU32,
    pub statement: Bytes<MAX_STATEMENT>,
}

/// Who sits in a seat. It is one word, so that one compare-and-swap takes the seat.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Occupancy {
    pub round: u32,
    pub inside: bool,
    /// 0 where the process id would mean nothing to `mpiexec`.
    pub holder: u32,
}

impl Occupancy {
    pub fn unpack(word: u64) -> Self {
        Self { round: word as u32 >> 1, inside: word & 1 == 1, holder: (word >> 32) as u32 }
    }

    pub fn pack(self) -> u64 {
        u64::from(self.holder) << 32 | u64::from(self.round << 1) | u64::from(self.inside)
    }
}

/// Up to `N` bytes. Some other field says when they are complete.
#[repr(C)]
pub(crate) struct Bytes<const N: usize> {
    length: AtomicU32,
    bytes: [AtomicU8; N],
}

impl<const N: usize> Bytes<N> {
    /// Keeps the first `N` bytes.
    pub fn store(&self, bytes: &[u8]) {
        self.bytes.iter().zip(bytes).for_each(|(cell, &byte)| cell.store(byte, Relaxed));
        self.length.store(bytes.len().min(N) as u32, Relaxed);
    }

    pub fn load(&self) -> Vec<u8> {
        self.bytes.iter().take(self.length.load(Relaxed) as usize).map(|cell| cell.load(Relaxed)).collect()
    }
}

/// A mapping of a header, of a slot for each rank of this host in their order, and of two words for each rank of the job.
/// In a job on several hosts, the host of every rank and its notices follow.
#[derive(Debug)]
pub(crate) struct Table {
    header: NonNull<Header>,
    length: usize,
    size: usize,
    seats: usize,
}

// SAFETY: The mapping belongs to no thread.
unsafe impl Send for Table {}
// SAFETY: It is reached only through atomics.
unsafe impl Sync for Table {}

impl Table {
    pub fn length_for(size: usize, seats: usize) -> usize {
        let each = if seats < size { size_of::<AtomicU32>() + NOTICES * size_of::<Bytes<MAX_NOTICE>>() } else { 0 };
        size_of::<Header>() + seats * size_of::<Slot>() + size * (2 * size_of::<AtomicU32>() + each)
    }

    /// Maps the whole of a memfd, which is sealed against shrinking. It shows only the header until it is laid out.
    pub fn map(memory: BorrowedFd<'_>) -> Result<Self, Error> {
        let length = rustix::fs::fstat(memory).map_err(failed_to("measure the roster"))?.st_size as usize;
        if length < size_of::<Header>() {
            return Err(Error::OtherVersion);
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: The kernel picks the address, so nothing is replaced.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, access, libc::MAP_SHARED, memory.as_raw_fd(), 0) };
        if start == libc::MAP_FAILED {
            return Err(failed_to("map the roster")(std::io::Error::last_os_error()));
        }
        let header = NonNull::new(start.cast()).expect("the kernel never picks address 0");
        Ok(Self { header, length, size: 0, seats: 0 })
    }

    /// Takes the numbers of ranks from the header.
    pub fn lay_out(&mut self) -> Result<(), Error> {
        let [size, seats] = [&self.header().size, &self.header().seats].map(|count| count.load(Relaxed) as usize);
        if Self::length_for(size, seats) != self.length {
            return Err(Error::OtherVersion);
        }
        (self.size, self.seats) = (size, seats);
        Ok(())
    }

    pub fn size(&self) -> u32 {
        self.size as u32
    }

    pub fn header(&self) -> &Header {
        // SAFETY: The mapping is page-aligned and holds a header, for which any bits are valid.
        unsafe { self.header.as_ref() }
    }

    pub fn slots(&self) -> &[Slot] {
        // SAFETY: `lay_out` has seen that they fit after the header, which has their alignment. Any bits are valid for them.
        unsafe { std::slice::from_raw_parts(self.header.add(1).cast().as_ptr(), self.seats) }
    }

    /// The place of a rank among the slots, if it is on this host.
    pub fn seat_of(&self, rank: u32) -> Option<usize> {
        self.slots().binary_search_by_key(&rank, |slot| slot.rank.load(Relaxed)).ok()
    }

    /// That of a rank, if it is on this host.
    pub fn slot(&self, rank: u32) -> Option<&Slot> {
        self.seat_of(rank).map(|seat| &self.slots()[seat])
    }

    fn words(&self) -> &[AtomicU32] {
        let count = self.size * if self.seats < self.size { 3 } else { 2 };
        // SAFETY: `lay_out` has seen that they fit after the slots, which have a stricter alignment.
        unsafe { std::slice::from_raw_parts(self.after(self.slots()).cast(), count) }
    }

    /// The ranks that have died, as far as [`Header::deaths`] counts.
    pub fn dead(&self) -> &[AtomicU32] {
        &self.words()[..self.size]
    }

    /// For each rank, 1 if one of this host wants it ended.
    pub fn doomed(&self) -> &[AtomicU32] {
        &self.words()[self.size..2 * self.size]
    }

    /// The number of each rank's host; empty if there is only one.
    pub fn hosts(&self) -> &[AtomicU32] {
        &self.words()[2 * self.size..]
    }

    /// One of a rank's notices, in a job on several hosts.
    pub fn notice(&self, rank: u32, which: usize) -> Option<&Bytes<MAX_NOTICE>> {
        let (start, ranks) = (self.after(self.hosts()), self.hosts().len());
        // SAFETY: `lay_out` has seen that they fit after the hosts, which have their alignment. Any bits are valid for them.
        let all: &[Bytes<MAX_NOTICE>] = unsafe { std::slice::from_raw_parts(start.cast(), NOTICES * ranks) };
        all.chunks(ranks.max(1)).nth(which)?.get(rank as usize)
    }

    /// Where a part of the mapping ends, as a pointer into all of it.
    fn after<T>(&self, part: &[T]) -> *const u8 {
        self.header.as_ptr().cast::<u8>().with_addr(part.as_ptr_range().end.addr())
    }
}

impl Drop for Table {
    fn drop(&mut self) {
        // SAFETY: This is the range that `map` made, and every reference into it borrows `self`.
        unsafe { libc::munmap(self.header.as_ptr().cast(), self.length) };
    }
}

/// Sleeps until a counter that only grows has reached `goal`.
pub(crate) fn await_count(counter: &AtomicU32, goal: u32) {
    while let seen = counter.load(SeqCst)
        && seen < goal
    {
        // Each way that this can end means "look again".
        let _ = futex::wait(counter, futex::Flags::empty(), seen, None);
    }
}

pub(crate) fn wake_all(word: &AtomicU32) {
    // This fails only for a bad address.
    let _ = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}
