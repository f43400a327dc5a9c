//! Shared memory in which the ranks of a communicator *post* data for each other.
//!
//! A rank posts only in its own panel, and any other may read that. So data for many is copied in once, each flag has
//! one writer, and memory is linear in ranks. A collective is a *turn* of numbered steps, in each of which a rank posts
//! at most once. The number of the turn and the step make a *position*, which names the slot and is its stamp.
//!
//! ```text
//!             reached       slot 7     slot 8     slot 9
//! rank 0     │  9.0  │ ... │ 7.0 data │ 8.0 data │ 9.0 data │     the root of a broadcast, turn 9
//! rank 1     │  9.0  │ ... │          │          │          │     polls the stamp of slot 9 of rank 0
//! rank 2     │  7.0  │ ... │          │          │          │     lags: slots 7 to 9 of rank 0 are not free yet
//! ```
//!
//! Two ranks that only exchange posts [swap] their slots instead, and so write to each other's panel in every other turn.
//!
//! Nothing here waits. A look gives the member that is not ready, and the caller looks again.

mod panel;
mod part;
mod posts;
mod swap;
mod turn;

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};

use mpi_fabric::host::bell::Bell;
pub(crate) use mpi_fabric::host::layout::LINE;
use mpi_fabric::host::{Host, sync};
use panel::{BODIES, Panel, Rack, SLOTS};
pub(crate) use panel::{RESERVED, SHELF, SHELVES, SLOT, SPARE};
pub(crate) use part::Part;
pub(crate) use posts::{Posts, mismatch};
pub(crate) use swap::Answer;
use turn::Suspended;
pub(crate) use turn::Turn;

const STEP_BITS: u32 = 26;
/// The steps of one turn.
pub(crate) const MOST_STEPS: usize = 1 << STEP_BITS;
/// A label has the call and the root, mixed with any checksum, and the length.
const CALL_BITS: u32 = 4;
const LENGTH_SHIFT: u32 = 23;
pub(crate) const MOST_MEMBERS: usize = 1 << 12;

/// What a turn is for, and the kind of collective that a tag names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    Broadcast,
    Gather,
    Scatter,
    Reduce,
    Barrier,
    Allgather,
    Alltoall,
    Allreduce,
    ReduceScatter,
    Scan,
    Transfers,
}

impl Call {
    #[inline(always)]
    pub fn has_root(self) -> bool {
        matches!(self, Self::Broadcast | Self::Gather | Self::Scatter | Self::Reduce)
    }

    /// Whether a blocking one on a crowded host tries an area first.
    #[inline(always)]
    pub fn may_take_area(self) -> bool {
        matches!(self, Self::Barrier | Self::Allreduce | Self::Allgather | Self::Alltoall)
    }
}

/// Consecutive members, which may go round from the last to the first.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub first: usize,
    pub count: usize,
}

impl Span {
    /// Those up to the last of `size` members, and those from the first on.
    #[inline(always)]
    fn ranges(self, size: usize) -> [Range<usize>; 2] {
        let end = self.first + self.count;
        [self.first..end.min(size), 0..end.saturating_sub(size)]
    }
}

impl From<Range<usize>> for Span {
    #[inline(always)]
    fn from(ranks: Range<usize>) -> Self {
        Self { first: ranks.start, count: ranks.len() }
    }
}

struct Member {
    panel: &'static Panel,
    number: u8,
    /// On the host.
    index: usize,
    bell: &'static Bell,
    /// What it is known to have reached.
    reached: AtomicU64,
}

/// The last post in one of this member's heads or bodies.
#[derive(Default)]
struct Use {
    position: AtomicU64,
    readers: AtomicU64,
}

impl Use {
    #[inline(always)]
    fn set(&self, position: u64, readers: Span) {
        self.position.store(position, Relaxed);
        self.readers.store((readers.first << 32 | readers.count) as u64, Relaxed);
    }
}

/// One member's hold on a board. It takes one turn at a time; the atomics of its own only let any thread do that.
pub(crate) struct Board {
    host: &'static Host,
    members: Box<[Member]>,
    /// Two members that [swap] their slots, the other way round.
    swapped: Option<Box<[Member; 2]>>,
    rank: usize,
    own: &'static Panel,
    turns: AtomicU64,
    /// A position that all members are known to have reached.
    reached_by_all: AtomicU64,
    heads: [Use; SLOTS],
    bodies: [Use; BODIES],
    #[cfg(test)]
    pub tally: std::sync::Mutex<Tally>,
}

/// What a member has done, for the simulator.
#[cfg(test)]
#[derive(Default)]
pub(crate) struct Tally {
    pub bytes_posted: usize,
    /// The writer and the position of each post of another member's that it has seen.
    pub flags_read: std::collections::BTreeSet<(usize, u64)>,
}

impl Board {
    /// Takes a panel of each of some ranks of the host, and gives their numbers.
    pub fn take(host: &Host, indices: &[usize]) -> Option<Vec<u8>> {
        let numbers: Vec<u8> = indices.iter().map_while(|&index| Rack::of(host, index).take()).collect();
        if numbers.len() < indices.len() {
            indices.iter().zip(numbers).for_each(|(&index, number)| Rack::of(host, index).give_back(number));
            return None;
        }
        Some(numbers)
    }

    /// Joins the board that one of its members has taken for all.
    pub fn join(host: &'static Host, indices: &[usize], numbers: &[u8], rank: usize) -> Self {
        let member = |(&index, &number): (&usize, &u8)| {
            let panel = &Rack::of(host, index).panels[usize::from(number)];
            Member { panel, number, index, bell: host.bell(index), reached: AtomicU64::new(0) }
        };
        let members: Box<[Member]> = indices.iter().zip(numbers).map(member).collect();
        Self {
            host,
            rank,
            own: members[rank].panel,
            members,
            swapped: None,
            turns: AtomicU64::new(0),
            reached_by_all: AtomicU64::new(1),
            heads: Default::default(),
            bodies: Default::default(),
            #[cfg(test)]
            tally: Default::default(),
        }
    }

    /// The same board of two members, whose turns all [swap].
    pub fn swapping(mut self) -> Self {
        let copy = |rank: usize| Member { reached: AtomicU64::new(0), ..self.members[rank] };
        self.swapped = Some(Box::new([1, 0].map(copy)));
        self
    }

    #[inline(always)]
    pub fn swaps(&self) -> bool {
        self.swapped.is_some()
    }

    #[inline(always)]
    pub fn is_crowded(&self) -> bool {
        self.host.crowded
    }

    /// Begins the next turn. `None` once the positions have run out, after 2³⁸ turns.
    #[inline(always)]
    pub fn begin(&self, call: Call, root: usize) -> Option<Turn<'_>> {
        let number = Some(self.turns.load(Relaxed) + 1).filter(|&number| number < u64::MAX >> STEP_BITS)?;
        self.turns.store(number, Relaxed);
        let label = (root as u64) << CALL_BITS | call as u64;
        if call.has_root() {
            assert!(!self.swaps(), "a call with a root is no exchange");
            let roots = &self.own.progress.roots;
            roots.store(roots.load(Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(label + 1), Relaxed);
        }
        Some(Turn { board: self, number, label })
    }

    /// Whether this member could post `len` bytes for the first step of the next turn at once.
    #[inline(always)]
    pub fn has_free_slot(&self, len: usize) -> bool {
        let next = ManuallyDrop::new(Turn { board: self, number: self.turns.load(Relaxed) + 1, label: 0 });
        next.lagging(0, len, false).is_none()
    }

    /// Memory for this member's turn, which no other touches.
    #[inline(always)]
    pub fn spare(&self) -> Part<'_> {
        Part::within(&self.own.spare)
    }

    /// Goes on with a turn of its own.
    pub fn resume(&self, Suspended { number, label }: Suspended) -> Turn<'_> {
        Turn { board: self, number, label }
    }

    /// A digest of the roots that this member has named in a reserved panel; zero for none. One that takes itself for the
    /// root waits for nobody, so only this shows that the others do not.
    pub fn roots(&self) -> u64 {
        self.own.progress.roots.load(Relaxed)
    }

    /// The same for a panel of any rank of the host.
    pub fn roots_in(host: &Host, index: usize, number: u8) -> u64 {
        Rack::of(host, index).panels[usize::from(number)].progress.roots.load(Relaxed)
    }

    #[inline(always)]
    fn others(&self, span: Span) -> impl Iterator<Item = usize> {
        let [some, rest] = span.ranges(self.members.len());
        some.chain(rest).filter(|&member| member != self.rank)
    }

    #[inline(always)]
    fn reach(&self, position: u64) {
        self.own.progress.reached.store(position, Release);
        sync::waker_fence();
        if self.own.progress.is_awaited.load(Relaxed) != 0 {
            self.wake_writers();
        }
    }

    #[cold]
    fn wake_writers(&self) {
        self.own.progress.is_awaited.swap(0, AcqRel);
        self.wake(self.members.iter());
    }

    #[inline(always)]
    fn wake<'a>(&self, members: impl Iterator<Item = &'a Member>) {
        for member in members {
            if member.bell.is_awaited() {
                self.host.wake(member.index);
            }
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        let is_dead = |member: usize| self.host.is_dead(self.members[member].index);
        if self.members[0].panel.departures.leave(self.rank, self.members.len(), is_dead) {
            self.members.iter().for_each(|member| Rack::of(self.host, member.index).give_back(member.number));
        }
    }
}
