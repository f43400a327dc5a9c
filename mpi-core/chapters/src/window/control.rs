//! The words by which ranks lock and update one rank's part of a window.
//!
//! An allocated window has them in its segment. Any other borrows them from the host's, since making a segment takes
//! many times as long as the rest of making such a window.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use mpi_fabric::host::Host;
use mpi_fabric::host::layout::Loan;
use mpi_fabric::host::segment::shared_struct;

shared_struct! {
    pub(super) struct Control {
        /// The lock of passive-target epochs: a count of sharers, or a mark of exclusion.
        pub lock: AtomicU32,
        /// How many wait for `lock`.
        pub waiting: AtomicU32,
        /// How many of those want an exclusive lock.
        pub waiting_exclusive: AtomicU32,
        /// The lock of [updates](super::updating).
        pub updating: AtomicU32,
        /// Set once all updates take that.
        pub is_locking: AtomicU32,
        pub origin: Origin,
    }
}

shared_struct! {
    /// What a rank writes in each update of another, so it has a line of its own.
    pub(super) struct Origin {
        /// One more than the rank at which it is doing an atomic instruction, or zero.
        pub target: AtomicU32,
    }
}

/// How many blocks each rank of a host has to lend.
const BLOCKS: u32 = u64::BITS;

const _: () = assert!(BLOCKS as usize * size_of::<Control>() <= Loan::Windows.bytes(1));

/// A bit for each block of this rank's that a window has.
static LENT: AtomicU64 = AtomicU64::new(0);

/// One of those. It is lent again unless another rank may still use it.
pub(super) struct Lent {
    pub number: u32,
    pub is_in_use: AtomicBool,
}

impl Lent {
    /// `None` if all are lent.
    pub fn take() -> Option<Self> {
        let lent = LENT.fetch_update(AcqRel, Acquire, |lent| lent.checked_add(1).map(|next| lent | next)).ok()?;
        Some(Self { number: lent.trailing_ones(), is_in_use: false.into() })
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        if !self.is_in_use.load(Relaxed) {
            LENT.fetch_and(!(1 << self.number), Release);
        }
    }
}

/// A block of the rank with an index on the host.
pub(super) fn lent_by(host: &Host, index: usize, number: u32) -> &'static Control {
    &host.layout.lend(Loan::Windows)[index * BLOCKS as usize + number as usize]
}
