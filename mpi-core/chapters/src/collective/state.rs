//! What the collectives keep on a communicator.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use super::algorithm::levels::Levels;
use super::area::Area;
use super::board::{Board, RESERVED};
use super::cohort::Cohorts;
use super::lazy_board::{LazyBoard, Origin, PlannedBoard};
use super::queue::Queue;
use super::{Lifetime, count};
use crate::communicator::Communicator;

/// A member takes a page table for each other whose panel it reads. That is little beside a CPU's share of the memory, but a
/// crowded host may have any number of ranks.
const MOST_CROWDED: usize = 64;

#[derive(Default)]
pub(super) struct State {
    /// On a crowded host: its area, once its ranks have agreed on one or on none.
    pub area: OnceLock<Option<Area>>,
    /// How many calls could have used one until then.
    pub calls_without_area: AtomicU32,
    boards: OnceLock<Option<Boards>>,
    /// How many collective operations of each lifetime have been begun.
    begun: [AtomicU32; 3],
    /// Between two ranks: how many calls in a row have had this one only send.
    pub sends_in_a_row: AtomicU32,
    /// The last period of their calls, from one on, in which an [offer](super::fast_swap) was in vain.
    pub vain_offers: AtomicU32,
    /// Whether the last swap that this rank has started has needed a task.
    pub is_other_late: AtomicBool,
    pub cohorts: Cohorts,
    levels: OnceLock<Option<Levels>>,
}

/// Those of its ranks on this host. Blocking calls have their own, since some programs order them differently among
/// non-blocking ones on different ranks, which other libraries let pass.
pub(super) struct Boards {
    /// Whether all its ranks are on this host.
    pub have_all: bool,
    pub blocking: LazyBoard,
    pub nonblocking: LazyBoard,
    pub queue: Queue,
}

impl State {
    /// How many collectives of a lifetime have been begun.
    #[inline(always)]
    pub fn next_number(&self, lifetime: Lifetime) -> u32 {
        self.begun[lifetime as usize].load(Relaxed)
    }

    /// Counts one more, and gives its tag.
    #[inline(always)]
    pub fn next_tag(&self, lifetime: Lifetime) -> i32 {
        lifetime.tag(count(&self.begun[lifetime as usize]))
    }

    /// The tag that that would give.
    #[inline(always)]
    pub fn peek_tag(&self, lifetime: Lifetime) -> i32 {
        lifetime.tag(self.next_number(lifetime))
    }

    /// Whether the tag of the next non-blocking collective is free.
    #[inline(always)]
    pub fn admits_next(&self) -> bool {
        self.cohorts.admits(self.next_number(Lifetime::Once))
    }

    /// The board of its blocking calls, if that has all its ranks.
    #[inline(always)]
    pub fn whole_board(&self) -> Option<&PlannedBoard> {
        self.whole_boards()?.blocking.get()
    }

    #[inline(always)]
    pub fn whole_boards(&self) -> Option<&Boards> {
        self.boards.get()?.as_ref().filter(|boards| boards.have_all)
    }
}

impl Communicator {
    #[inline(always)]
    pub(super) fn collectives(&self) -> &State {
        self.annexes.get()
    }

    /// `None` if no collective of its can use a board.
    #[inline(always)]
    pub(super) fn boards(&self) -> Option<&Boards> {
        let make = || {
            let job = self.job();
            let is_too_crowded = job.host.crowded && (self.size() > MOST_CROWDED || job.has_several_hosts());
            let is_possible = job.shares_memory && !is_too_crowded && !self.is_inter() && !self.spans_jobs();
            let origin = |number| if self.is_world() { Origin::Reserved(number) } else { Origin::Later };
            let [blocking, nonblocking]: [_; RESERVED as usize] = [0, 1].map(|number| LazyBoard::new(origin(number)));
            let have_all = !job.has_several_hosts() || self.is_near();
            (is_possible && self.size() > 1).then(|| Boards {
                have_all,
                blocking,
                nonblocking,
                queue: Queue::default(),
            })
        };
        self.collectives().boards.get_or_init(make).as_ref()
    }

    /// Whether this rank of the world has named the same roots as the first, as far as the boards show after a barrier.
    pub(crate) fn agrees_on_roots(&self) -> bool {
        let Some(boards) = self.boards().filter(|boards| boards.have_all && self.is_world()) else { return true };
        let Some(first) = self.job().near(self.group.peer(0)) else { return true };
        (0..RESERVED).zip([&boards.blocking, &boards.nonblocking]).all(|(number, lazy)| {
            lazy.get().map_or(0, |plan| plan.board.roots()) == Board::roots_in(self.job().host, first, number)
        })
    }

    /// How its group lies on hosts, if collectives gain from knowing.
    pub(super) fn levels(&self) -> Option<&Levels> {
        let job = self.job();
        let find = || Levels::new(self.rank(), self.group.peers().map(|peer| job.host_of(peer)));
        (job.has_several_hosts() && !self.spans_jobs()).then(|| self.collectives().levels.get_or_init(find).as_ref())?
    }
}
