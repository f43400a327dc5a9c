//! One member's part in one collective on a board: when a slot is free, and how a post is shown.

use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};

use mpi_base::Error;
use mpi_memory::prefetch_for_write;

use super::panel::{BODIES, SLOT, SLOTS};
use super::{Board, LENGTH_SHIFT, MOST_STEPS, Member, Part, Posts, STEP_BITS, Span, Use};

/// One collective on a board. When it is dropped, this member has read all that it will.
pub(crate) struct Turn<'a> {
    pub(super) board: &'a Board,
    pub(super) number: u64,
    pub(super) label: u64,
}

/// A turn that has not ended, and borrows nothing.
pub(crate) struct Suspended {
    pub(super) number: u64,
    pub(super) label: u64,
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
        assert!(step == 0 || !self.board.swaps(), "a swap takes one step");
        let (members, slot) = match &self.board.swapped {
            None => (&*self.board.members, self.slot(step)),
            Some(_) if self.number.is_multiple_of(2) => (&*self.board.members, 0),
            Some(swapped) => (&swapped[..], 0),
        };
        Posts {
            members,
            rank: self.board.rank,
            slot,
            position: self.position(step),
            label: self.label,
            #[cfg(test)]
            tally: &self.board.tally,
        }
    }

    /// As [`Board::spare`].
    #[inline(always)]
    pub fn spare(&self) -> Part<'a> {
        self.board.spare()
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
        self.posts(step).stamp_own(total);
        if board.swaps() {
            return;
        }
        board.heads[slot].set(self.position(step), readers);
        if len > Posts::LONGEST_IN_HEAD {
            board.bodies[slot % BODIES].set(self.position(step), readers);
        }
    }

    /// Programs repeat their calls. Nobody polls this step of the next turn yet, so its lines can come back meanwhile.
    #[inline(always)]
    fn take_back_next(&self, step: usize, [len, total]: [usize; 2]) {
        if total <= SLOT && !self.board.swaps() {
            let next = Posts { slot: (self.slot(step) + 1) % SLOTS, ..self.posts(step) };
            prefetch_for_write(std::ptr::from_ref(&self.board.own.heads[next.slot]).cast());
            if len > Posts::LONGEST_BESIDE_STAMP {
                next.part(self.board.rank, len).prefetch_for_write();
            }
        }
    }
}
