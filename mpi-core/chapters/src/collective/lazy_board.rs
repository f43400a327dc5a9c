//! A board that its ranks set up once they have shown a need for one, since each has only a few panels.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use mpi_base::Guarded;
use mpi_base::settings::{self, Collectives};
use mpi_fabric::host::Host;
use mpi_fabric::transport::shm::Gauge;

use super::board::Board;
use super::fold::Fold;
use super::tree::Tree;

/// A short-lived communicator does not pay for a board or an area: it asks for one at this call.
pub(super) const WORTH_SHARED_MEMORY: u32 = 4;
/// A scan or a reduce-scatter on a board folds the posts of all ranks at once, so among more it goes by messages. Trays
/// would be too small there, too.
pub(crate) const MOST_FOLDED: usize = 32;

/// A board, with what is planned once for all its turns.
pub(crate) struct PlannedBoard {
    pub board: Board,
    pub tree: Tree,
    /// How to write posts for the own group, and for all ranks.
    pub gauges: Guarded<[Gauge; 2]>,
    /// How many rounds in its trays have been received.
    pub rounds: AtomicUsize,
    /// For an exclusive scan and for an inclusive one, where this rank gets a result.
    pub prefixes: [Option<Fold>; 2],
}

/// Whether the ranks of a board take it only for exchanges of one step, as `suits` sees to.
fn only_exchanges(size: usize) -> bool {
    size == 2 && settings::collectives() != Collectives::Shared
}

impl PlannedBoard {
    /// From the index on the host and the panel of each member.
    pub fn join(host: &'static Host, indices: &[usize], numbers: &[u8], rank: usize) -> Box<Self> {
        let places: Vec<_> = indices.iter().map(|&index| host.domains(index)).collect();
        let prefix = |end| (end > 0 && indices.len() <= MOST_FOLDED).then(|| Fold::of_prefix(end));
        let board = Board::join(host, indices, numbers, rank);
        Box::new(Self {
            board: if only_exchanges(indices.len()) { board.swapping() } else { board },
            tree: Tree::new(rank, &places),
            gauges: Guarded::default(),
            rounds: AtomicUsize::new(0),
            prefixes: [rank, rank + 1].map(prefix),
        })
    }

    /// Whether its fast paths are [swaps](super::fast_swap). A crowded host has other ways.
    #[inline(always)]
    pub fn swaps_fast(&self) -> bool {
        self.board.swaps() && !self.board.is_crowded()
    }
}

/// How the ranks come by their panels.
#[derive(Clone, Copy, Default)]
pub(crate) enum Origin {
    /// After a few calls, in one that has them wait for its root anyway.
    #[default]
    Later,
    /// In the first call.
    AtOnce,
    /// Each has the one of this number, so they need not agree.
    Reserved(u8),
}

#[derive(Default)]
pub struct LazyBoard {
    /// Set once the ranks have agreed on a board, or on none.
    pub(crate) agreed: OnceLock<Option<Box<PlannedBoard>>>,
    pub(crate) origin: Origin,
    calls: AtomicU32,
}

impl LazyBoard {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, ..Self::default() }
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<&PlannedBoard> {
        self.agreed.get()?.as_deref()
    }

    /// Counts a call that could have used it. True if that is the one to agree in.
    pub fn is_due(&self, waits_for_root: bool) -> bool {
        match self.origin {
            Origin::Later => waits_for_root && self.calls.fetch_add(1, Relaxed) + 1 >= WORTH_SHARED_MEMORY,
            Origin::AtOnce | Origin::Reserved(_) => true,
        }
    }
}
