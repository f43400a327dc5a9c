//! The shared memory of boards. Each rank of a host has a few *panels*, and gives one to each board that it is on.

use mpi_fabric::host::Host;
use mpi_fabric::host::departures::Departures;
use mpi_fabric::host::layout::{LINE, Line, Loan};
use mpi_fabric::host::segment::shared_struct;
use mpi_fabric::host::sync::{AtomicU32, AtomicU64, Ordering::*};

/// How many posts a rank can be ahead of their readers.
pub(crate) const SLOTS: usize = 32;
/// The same for posts that do not fit in their heads. Several slots take turns at one body.
pub(crate) const BODIES: usize = 8;
/// The most bytes in one post.
pub(crate) const SLOT: usize = 32 << 10;
/// The bytes that a rank has for a result that it will post, and for the partial results of a fold.
pub(crate) const SPARE: usize = SLOT + (48 << 10);
/// A panel has so many shelves of so many bytes. Each shelf has a tray for every rank.
pub(crate) const SHELVES: usize = 2;
pub(crate) const SHELF: usize = 64 << 10;
/// How many boards a rank can be on at one time.
const PANELS: usize = 20;
/// The first panels are set aside for the blocking and the non-blocking calls on `MPI_COMM_WORLD`.
pub(crate) const RESERVED: u8 = 2;

shared_struct! {
    pub(super) struct Head {
        /// The position of the post. It is written last.
        pub stamp: AtomicU64,
        /// The call, the root and the length that its writer has.
        pub label: AtomicU64,
        /// The post itself, if it fits.
        pub inline: [AtomicU64; 14],
    }
}

shared_struct! {
    pub(super) struct Progress {
        /// The first position whose posts the owner may still read.
        pub reached: AtomicU64,
        /// A digest of the roots that it has named.
        pub roots: AtomicU64,
        /// Set by a writer that may go to sleep until `reached` moves.
        pub is_awaited: AtomicU32,
    }
}

shared_struct! {
    pub(super) struct Panel {
        pub progress: Progress,
        /// In the panel of the first member: those that have left the board.
        pub departures: Departures,
        pub heads: [Head; SLOTS],
        pub bodies: [[Line; SLOT / LINE]; BODIES],
        pub shelves: [[Line; SHELF / LINE]; SHELVES],
        pub spare: [Line; SPARE / LINE],
    }
}

shared_struct! {
    /// The panels of one rank.
    pub(super) struct Rack {
        /// A bit for each that is taken.
        in_use: AtomicU32,
        pub panels: [Panel; PANELS],
    }
}

const _: () = assert!(1000 * size_of::<Rack>() <= Loan::Boards.bytes(1000));

impl Rack {
    /// That of a rank of the host.
    pub fn of(host: &Host, index: usize) -> &'static Self {
        &host.layout.lend(Loan::Boards)[index]
    }

    /// The number of a panel that was not in use.
    pub fn take(&self) -> Option<u8> {
        let first_free = |bits: u32| (bits | ((1 << RESERVED) - 1)).trailing_ones();
        let take = |bits: u32| (first_free(bits) < PANELS as u32).then(|| bits | 1 << first_free(bits));
        self.in_use.fetch_update(Acquire, Relaxed, take).ok().map(|bits| first_free(bits) as u8)
    }

    /// Frees a panel that nobody uses any more, and leaves it as it was at first.
    pub fn give_back(&self, number: u8) {
        let Panel { progress, heads, .. } = &self.panels[usize::from(number)];
        heads.iter().for_each(|head| head.stamp.store(0, Relaxed));
        progress.reached.store(0, Relaxed);
        self.in_use.fetch_and(!(1 << number), Release);
    }
}
