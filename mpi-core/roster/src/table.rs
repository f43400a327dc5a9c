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

/// Changes whenever the layout or its meaning does.
pub(crate) const VERSION: u32 = 3;

/// The values of [`Header::abort_stage`] after the initial 0.
pub(crate) const ABORT_CLAIMED: u32 = 1;
pub(crate) const ABORT_WRITTEN: u32 = 2;

/// In [`Slot::answered`]: the statement is the backtrace of a crash.
pub(crate) const CRASHED: u32 = u32::MAX;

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
    pub abort_message: Bytes<16384>,
}

#[repr(C, align(64))]
pub(crate) struct Slot {
    /// An [`Occupancy`].
    pub occupancy: AtomicU64,
    pub app_number: AtomicU32,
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

/// A mapping of a header and the slots after it.
#[derive(Debug)]
pub(crate) struct Table {
    header: NonNull<Header>,
    length: usize,
}

// SAFETY: The mapping belongs to no thread.
unsafe impl Send for Table {}
// SAFETY: It is reached only through atomics.
unsafe impl Sync for Table {}

impl Table {
    pub fn length_for(size: u32) -> u64 {
        size_of::<Header>() as u64 + u64::from(size) * size_of::<Slot>() as u64
    }

    /// Maps the whole of a memfd, which is sealed against shrinking.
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
        Ok(Self { header: NonNull::new(start.cast()).expect("the kernel never picks address 0"), length })
    }

    pub fn header(&self) -> &Header {
        // SAFETY: The mapping is page-aligned and holds a header, for which any bits are valid.
        unsafe { self.header.as_ref() }
    }

    pub fn slots(&self) -> &[Slot] {
        let count = (self.length - size_of::<Header>()) / size_of::<Slot>();
        // SAFETY: That many slots fit after the header, which has their alignment. Any bits are valid for them.
        unsafe { std::slice::from_raw_parts(self.header.add(1).cast().as_ptr(), count) }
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
