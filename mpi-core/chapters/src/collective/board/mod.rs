//! Shared memory in which the ranks of a communicator *post* data for each other, where each has a CPU of its own.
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
//! Nothing here waits. A look gives the member that is not ready, and the caller looks again.

mod panel;
mod part;
mod posts;

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use mpi_base::Error;
use mpi_fabric::host::bell::Bell;
pub(crate) use mpi_fabric::host::layout::LINE;
use mpi_fabric::host::{Host, sync};
use mpi_memory::prefetch_for_write;
use panel::{BODIES, Panel, Rack, SLOTS};
pub(crate) use panel::{RESERVED, SHELF, SHELVES, SLOT, SPARE};
pub(crate) use part::Part;
pub(crate) use posts::{Posts, mismatch};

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
            turns: AtomicU64::new(0),
            reached_by_all: AtomicU64::new(1),
            heads: Default::default(),
            bodies: Default::default(),
            #[cfg(test)]
            tally: Default::default(),
        }
    }

    /// Begins the next turn. `None` once the positions have run out, after 2³⁸ turns.
    #[inline(always)]
    pub fn begin(&self, call: Call, root: usize) -> Option<Turn<'_>> {
        let number = Some(self.turns.load(Relaxed) + 1).filter(|&number| number < u64::MAX >> STEP_BITS)?;
        self.turns.store(number, Relaxed);
        let label = (root as u64) << CALL_BITS | call as u64;
        if call.has_root() {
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

    /// Goes on with a turn of its own.
    pub fn resume(&self, Suspended { number, label }: Suspended) -> Turn<'_> {
        Turn { board: self, number, label }
    }

    /// Whether this member has named the same roots as the first. Two that each take themselves for the root wait for
    /// nobody, so only this shows them. It holds after a barrier on a board of reserved panels.
    pub fn agrees_on_roots(&self) -> bool {
        self.own.progress.roots.load(Relaxed) == self.members[0].panel.progress.roots.load(Relaxed)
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
        members.filter(|member| member.bell.is_awaited()).for_each(|member| self.host.wake(member.index));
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

/// One collective on a board. When it is dropped, this member has read all that it will.
pub(crate) struct Turn<'a> {
    board: &'a Board,
    number: u64,
    label: u64,
}

/// A turn that has not ended, and borrows nothing.
pub(crate) struct Suspended {
    number: u64,
    label: u64,
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.board.reach(self.position(MOST_STEPS));
    }
}

impl<'a> Turn<'a> {
    /// The same turn, whose posts only members with the same checksum accept.
    #[inline(always)]
    pub fn with_checksum(mut self, checksum: u32) -> Self {
        self.label ^= u64::from(checksum) % (1 << LENGTH_SHIFT);
        self
    }

    /// The same turn, for a second algorithm of its call. Neither accepts the posts of the other.
    pub fn in_another_form(mut self) -> Self {
        self.label ^= 1 << (LENGTH_SHIFT - 1);
        self
    }

    /// Leaves it to be [resumed](Board::resume).
    pub fn suspend(self) -> Suspended {
        let turn = ManuallyDrop::new(self);
        Suspended { number: turn.number, label: turn.label }
    }

    /// Ends it with an error. After a death or a revocation this member does not say that it has gone on, which those
    /// that have yet to hear of the cause would take for a mismatch.
    #[cold]
    pub fn fail(self, error: Error) -> Error {
        if error.is_fault() {
            let _never_ended = ManuallyDrop::new(self);
        }
        error
    }

    #[inline(always)]
    pub fn number(&self) -> u64 {
        self.number
    }

    #[inline(always)]
    fn position(&self, step: usize) -> u64 {
        (self.number << STEP_BITS) + step as u64
    }

    /// Eight steps in a row have different bodies. So have eight turns of one step, and a turn of three and the next.
    #[inline(always)]
    fn slot(&self, step: usize) -> usize {
        (self.number as usize + 3 * step) % SLOTS
    }

    /// Says that this member is through with the posts of all earlier steps.
    #[inline(always)]
    pub fn advance(&self, step: usize) {
        self.board.reach(self.position(step));
    }

    /// Notes that all members have come to a step, since this one has got something that each has posted from then on.
    #[inline(always)]
    pub fn note_all_at(&self, step: usize) {
        self.board.reached_by_all.store(self.position(step), Relaxed);
    }

    /// Notes that a member has come to this turn, since one of its posts is not absent. Where the root goes round, that saves
    /// each a look at all the others.
    #[inline(always)]
    pub fn note_present(&self, member: usize) {
        let reached = &self.board.members[member].reached;
        reached.store(reached.load(Relaxed).max(self.position(0)), Relaxed);
    }

    /// A member that may still read what this one would overwrite with `len` bytes for a step. A look that is `thorough` also
    /// asks to be woken.
    #[inline(always)]
    pub fn lagging(&self, step: usize, len: usize, thorough: bool) -> Option<usize> {
        let (board, slot) = (self.board, self.slot(step));
        match self.reader_of(&board.heads[slot], thorough) {
            None if len > Posts::LONGEST_IN_HEAD => self.reader_of(&board.bodies[slot % BODIES], thorough),
            lagging => lagging,
        }
    }

    #[inline(always)]
    fn reader_of(&self, last: &Use, thorough: bool) -> Option<usize> {
        let position = last.position.load(Relaxed);
        if self.board.reached_by_all.load(Relaxed) > position {
            return None;
        }
        let readers = last.readers.load(Relaxed) as usize;
        self.find_lagging(Span { first: readers >> 32, count: readers as u32 as usize }, position, thorough)
    }

    fn find_lagging(&self, readers: Span, position: u64, thorough: bool) -> Option<usize> {
        let (mut lagging, mut least) = (None, u64::MAX);
        for reader in self.board.others(readers) {
            let Member { panel, reached, .. } = &self.board.members[reader];
            if reached.load(Relaxed) <= position {
                reached.store(panel.progress.reached.load(Acquire), Relaxed);
            }
            least = least.min(reached.load(Relaxed));
            lagging = if reached.load(Relaxed) <= position { Some(reader) } else { lagging };
        }
        if readers.count == self.board.members.len() {
            self.board.reached_by_all.store(least, Relaxed);
        }
        let lagging = lagging?;
        let is_awaited = &self.board.members[lagging].panel.progress.is_awaited;
        if thorough && is_awaited.load(Relaxed) == 0 {
            is_awaited.swap(1, SeqCst);
        }
        Some(lagging)
    }

    #[inline(always)]
    pub fn posts(&self, step: usize) -> Posts<'a> {
        Posts {
            members: &self.board.members,
            rank: self.board.rank,
            slot: self.slot(step),
            position: self.position(step),
            label: self.label,
            #[cfg(test)]
            tally: &self.board.tally,
        }
    }

    /// Memory that no other member touches.
    #[inline(always)]
    pub fn spare(&self) -> Part<'a> {
        Part::within(&self.board.own.spare)
    }

    /// Some of a member's trays. The algorithm sees to it that each has one user at a time.
    #[inline(always)]
    pub fn shelf(&self, member: usize, number: usize) -> Part<'a> {
        Part::within(&self.board.members[member].panel.shelves[number])
    }

    /// Shows this member's post to its readers. It has `len` bytes of some data of `total`.
    #[inline(always)]
    pub fn publish(&self, step: usize, lengths: [usize; 2], readers: Span) {
        self.stamp(step, lengths, readers);
        for ranks in readers.ranges(self.board.members.len()) {
            self.board.wake(self.board.members[ranks].iter());
        }
        self.take_back_next(step, lengths);
    }

    /// The same for a few readers anywhere among the members.
    #[inline(always)]
    pub fn publish_for_few(&self, step: usize, lengths: [usize; 2], readers: &[usize]) {
        self.stamp(step, lengths, (0..self.board.members.len()).into());
        self.board.wake(readers.iter().map(|&reader| &self.board.members[reader]));
        self.take_back_next(step, lengths);
    }

    #[inline(always)]
    fn stamp(&self, step: usize, [len, total]: [usize; 2], readers: Span) {
        let (board, slot) = (self.board, self.slot(step));
        board.own.heads[slot].label.store((total as u64) << LENGTH_SHIFT | self.label, Relaxed);
        board.own.heads[slot].stamp.store(self.position(step), Release);
        board.heads[slot].set(self.position(step), readers);
        if len > Posts::LONGEST_IN_HEAD {
            board.bodies[slot % BODIES].set(self.position(step), readers);
        }
    }

    /// Programs repeat their calls. Nobody polls this step of the next turn yet, so its lines can come back meanwhile.
    #[inline(always)]
    fn take_back_next(&self, step: usize, [len, total]: [usize; 2]) {
        if total <= SLOT {
            let next = Posts { slot: (self.slot(step) + 1) % SLOTS, ..self.posts(step) };
            prefetch_for_write(std::ptr::from_ref(&self.board.own.heads[next.slot]).cast());
            if len > Posts::LONGEST_BESIDE_STAMP {
                next.part(self.board.rank, len).prefetch_for_write();
            }
        }
    }
}
