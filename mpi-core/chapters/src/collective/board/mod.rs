//! Shared memory in which the ranks of a communicator *post* data for each other, where each has a CPU of its own.
//!
//! A rank writes only to its own panel, and any other may read that. So data for many is copied in once, each flag has
//! one writer, and memory is linear in ranks. A collective is a *turn* of numbered steps, in each of which a rank posts
//! at most once. The number of the turn and the step make a *position*, which names the slot and is its stamp.
//!
//! ```text
//!             reached   slot 0     slot 1         slot 7
//! rank 0     │  9.0  │ 8.0 data │ 9.0 data │ ... │ 7.0 data │     the root of a broadcast, turn 9
//! rank 1     │  9.0  │          │          │ ... │          │     polls the stamp of slot 1 of rank 0
//! rank 2     │  7.0  │          │          │ ... │          │     lags: slot 7 of rank 0 is not free yet
//! ```
//!
//! Nothing here waits. A look gives the member that is not ready, and the caller looks again.

mod panel;
mod part;

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};

use mpi_base::{Error, Result, error};
use mpi_fabric::host::bell::Bell;
use mpi_fabric::host::layout::LINE;
use mpi_fabric::host::{Host, sync};
use mpi_memory::{prefetch, prefetch_for_write};
use panel::{Head, Panel, Rack, SLOTS};
pub(crate) use panel::{RESERVED, SLOT, SPARE};
pub(crate) use part::Part;

const STEP_BITS: u32 = 26;
/// The steps of one turn.
pub(crate) const MOST_STEPS: usize = 1 << STEP_BITS;
/// A label has the call and the root, mixed with any checksum, and the length.
const CALL_BITS: u32 = 4;
const LENGTH_SHIFT: u32 = 23;
/// The writer of a longer post would lose its lines to its readers while it writes them.
const LONGEST_FETCHED_AHEAD: usize = 8 * LINE;
pub(crate) const MOST_MEMBERS: usize = 1 << 12;

/// What a turn is for, and the kind of collective that a tag names. The first four have a root.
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

/// Consecutive members, which may go round from the last to the first.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub first: usize,
    pub count: usize,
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
    /// What it had reached when that was last read.
    reached: AtomicU64,
}

/// The last post in one of this member's slots.
#[derive(Default)]
struct Use {
    position: AtomicU64,
    readers: AtomicU64,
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
    uses: [Use; SLOTS],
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
            uses: Default::default(),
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
        if matches!(call, Call::Broadcast | Call::Gather | Call::Scatter | Call::Reduce) {
            let roots = &self.own.progress.roots;
            roots.store(roots.load(Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(label + 1), Relaxed);
        }
        Some(Turn { board: self, number, label })
    }

    /// Begins the next turn of a call with no root, if this member could post its first step at once.
    #[inline(always)]
    pub fn begin_if_free(&self, call: Call) -> Option<Turn<'_>> {
        let next = ManuallyDrop::new(Turn { board: self, number: self.turns.load(Relaxed) + 1, label: 0 });
        if next.lagging(0, false).is_none() { self.begin(call, 0) } else { None }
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
    fn others(&self, Span { first, count }: Span) -> impl Iterator<Item = usize> {
        let size = self.members.len();
        (first..first + count).map(move |at| if at < size { at } else { at - size }).filter(|&at| at != self.rank)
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
        self.members.iter().for_each(|member| self.host.wake(member.index));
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

    /// Eight steps in a row have different slots. So have eight turns of one step, and a turn of three and the next.
    #[inline(always)]
    fn slot(&self, step: usize) -> usize {
        (self.number as usize + 3 * step) % SLOTS
    }

    #[inline(always)]
    fn head(&self, member: usize, step: usize) -> &'static Head {
        &self.board.members[member].panel.heads[self.slot(step)]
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

    /// A member that may still read what lies in this member's slot for a step. A look that is `thorough` also asks
    /// to be woken.
    #[inline(always)]
    pub fn lagging(&self, step: usize, thorough: bool) -> Option<usize> {
        let last = &self.board.uses[self.slot(step)];
        let position = last.position.load(Relaxed);
        if self.board.reached_by_all.load(Relaxed) > position {
            return None;
        }
        let readers = last.readers.load(Relaxed) as usize;
        self.find_lagging(Span { first: readers >> 32, count: readers as u32 as usize }, position, thorough)
    }

    fn find_lagging(&self, readers: Span, position: u64, thorough: bool) -> Option<usize> {
        let lags = |&reader: &usize| {
            let Member { panel, reached, .. } = &self.board.members[reader];
            reached.load(Relaxed) <= position && {
                reached.store(panel.progress.reached.load(Acquire), Relaxed);
                reached.load(Relaxed) <= position
            }
        };
        let lagging = self.board.others(readers).filter(lags).last()?;
        let is_awaited = &self.board.members[lagging].panel.progress.is_awaited;
        if thorough && is_awaited.load(Relaxed) == 0 {
            is_awaited.swap(1, SeqCst);
        }
        Some(lagging)
    }

    /// The post of a member for a step, if it has `len` bytes. One's own may be written while nobody is
    /// [`lagging`](Self::lagging), until it is published. Any may be read once it is not [`absent`](Self::absent).
    #[inline(always)]
    pub fn part(&self, member: usize, step: usize, len: usize) -> Part<'a> {
        let (panel, slot) = (self.board.members[member].panel, self.slot(step));
        let inline = Part::within(&panel.heads[slot].inline);
        if len <= inline.len() { inline } else { Part::within(&panel.bodies[slot]) }.slice(0, len)
    }

    /// Memory that no other member touches.
    #[inline(always)]
    pub fn spare(&self) -> Part<'a> {
        Part::within(&self.board.own.spare)
    }

    /// Shows this member's post to its readers. It has a part of some data of `total` bytes.
    #[inline(always)]
    pub fn publish(&self, step: usize, total: usize, readers: Span) {
        let (board, slot) = (self.board, self.slot(step));
        board.own.heads[slot].label.store((total as u64) << LENGTH_SHIFT | self.label, Relaxed);
        board.own.heads[slot].stamp.store(self.position(step), Release);
        board.uses[slot].position.store(self.position(step), Relaxed);
        board.uses[slot].readers.store((readers.first << 32 | readers.count) as u64, Relaxed);
        for reader in board.others(readers) {
            let Member { bell, index, .. } = board.members[reader];
            if bell.is_awaited() {
                board.host.wake(index);
            }
        }
        // Nobody polls the head of the next turn yet, so its line can come back meanwhile.
        prefetch_for_write(std::ptr::from_ref(&board.own.heads[(self.number as usize + 1) % SLOTS]).cast());
    }

    /// One of some other members whose post for a step has not come. All are looked at, so that their lines travel side
    /// by side. A look that is `thorough` does not count one that has gone on without posting.
    #[inline(always)]
    pub fn absent(&self, step: usize, writers: impl Iterator<Item = usize>, thorough: bool) -> Option<usize> {
        let mut absent = None;
        for writer in writers {
            let has_left = || self.board.members[writer].panel.progress.reached.load(Acquire) > self.position(step);
            if writer != self.board.rank
                && self.head(writer, step).stamp.load(Acquire) != self.position(step)
                && !(thorough && has_left())
            {
                absent = Some(writer);
            }
        }
        absent
    }

    /// As [`absent`](Self::absent), for the first posts of all members, which have `len` bytes. It asks for those too, so
    /// that they cross side by side with their heads.
    #[inline(always)]
    pub fn absent_with_posts(&self, len: usize, thorough: bool) -> Option<usize> {
        let (size, inline) = (self.board.members.len(), size_of_val(&self.head(self.board.rank, 0).inline));
        if inline < len && len <= LONGEST_FETCHED_AHEAD {
            for post in self.board.others((0..size).into()).map(|writer| self.part(writer, 0, len).address()) {
                (0..len).step_by(LINE).for_each(|at| prefetch(post.wrapping_add(at)));
            }
        }
        self.absent(0, 0..size, thorough)
    }

    /// The `total` of a post that is not absent. It fails unless the writer has posted for the same call and root.
    #[inline(always)]
    pub fn total(&self, writer: usize, step: usize) -> Result<usize> {
        let head = self.head(writer, step);
        let (stamp, label) = (head.stamp.load(Acquire), head.label.load(Relaxed));
        if stamp != self.position(step) || label % (1 << LENGTH_SHIFT) != self.label {
            return Err(mismatch());
        }
        #[cfg(test)]
        self.board.tally.lock().unwrap().flags_read.insert((writer, stamp));
        Ok((label >> LENGTH_SHIFT) as usize)
    }

    /// As [`total`](Self::total) for each of some other members, which must all have this one.
    #[inline(always)]
    pub fn require_total(&self, step: usize, writers: impl Iterator<Item = usize>, total: usize) -> Result<()> {
        for writer in writers {
            if writer != self.board.rank && self.total(writer, step)? != total {
                return Err(mismatch());
            }
        }
        Ok(())
    }
}

#[cold]
fn mismatch() -> Error {
    error!(NotSame, "mismatched collectives: another rank is in a different call, or has a different root or size")
}
