//! A stand-in for `mpi_fabric::host`, whose ranks are threads of a model. Each run of a model has a new segment.

#[path = "../../../fabric/src/host/bell.rs"]
pub mod bell;
#[path = "../../../fabric/src/host/departures.rs"]
pub mod departures;
#[path = "../../../fabric/src/host/layout.rs"]
pub mod layout;
#[path = "../../../fabric/src/host/segment.rs"]
pub mod segment;
pub mod sync;

mod cpus {
    pub const MASK_WORDS: usize = 1;
}

use layout::Layout;
use segment::Segment;

pub const RANKS: usize = 3;

pub struct Host {
    pub index: usize,
    pub crowded: bool,
    pub layout: Layout,
}

impl Host {
    /// The first call must come before any thread starts.
    pub fn new(index: usize) -> Self {
        loom::lazy_static! {
            static ref SEGMENT: Segment = Segment::create(Layout::bytes(RANKS, 1)).unwrap().0;
        }
        Self { index, crowded: false, layout: Layout::of(&SEGMENT, RANKS, 1) }
    }

    pub fn bell(&self, rank: usize) -> &'static bell::Bell {
        &self.layout.rank_states[rank].bell
    }

    pub fn is_dead(&self, _rank: usize) -> bool {
        false
    }

    /// The models do not sleep on a board.
    pub fn wake(&self, _rank: usize) {}
}
