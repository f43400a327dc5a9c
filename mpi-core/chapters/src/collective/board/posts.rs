//! What the members of a board have posted for one step.

use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use mpi_base::{Error, Result, error};

use super::panel::{BODIES, Head, Panel, SLOT, SLOTS};
use super::{CALL_BITS, LENGTH_SHIFT, LINE, Member, Part};

/// It is copied into registers, so that a look at many members reads nothing but their heads.
#[derive(Clone, Copy)]
pub(crate) struct Posts<'a> {
    pub(super) members: &'a [Member],
    pub(super) rank: usize,
    pub(super) slot: usize,
    pub(super) position: u64,
    pub(super) label: u64,
    #[cfg(test)]
    pub(super) tally: &'a std::sync::Mutex<super::Tally>,
}

impl<'a> Posts<'a> {
    /// A longer post has lines of its own.
    pub const LONGEST_IN_HEAD: usize = size_of::<Head>() - offset_of!(Head, inline);
    /// A longer one does not cross with its stamp.
    pub const LONGEST_BESIDE_STAMP: usize = LINE - offset_of!(Head, inline);

    #[inline(always)]
    pub(super) fn head(self, member: usize) -> &'static Head {
        &self.members[member].panel.heads[self.slot % SLOTS]
    }

    /// That of a post of some data of `total` bytes.
    #[inline(always)]
    pub(super) fn label_of(self, total: usize) -> u64 {
        (total as u64) << LENGTH_SHIFT | self.label
    }

    /// Shows this member's own.
    #[inline(always)]
    pub(super) fn stamp_own(self, total: usize) {
        self.head(self.rank).label.store(self.label_of(total), Relaxed);
        self.head(self.rank).stamp.store(self.position, Release);
    }

    /// The post of a member, if it has `len` bytes. One's own may be written while nobody is
    /// [`lagging`](super::Turn::lagging), until it is published. Another's may be read once it is not [`absent`](Self::absent).
    /// So may one's own, unless the board swaps.
    #[inline(always)]
    pub fn part(self, member: usize, len: usize) -> Part<'a> {
        Part::within(self.members[member].panel).slice(self.offset(len), len)
    }

    /// Those of consecutive members.
    #[inline(always)]
    pub fn parts(self, members: Range<usize>, len: usize) -> impl Iterator<Item = Part<'a>> + Clone {
        let offset = self.offset(len);
        self.members[members].iter().map(move |member| Part::within(member.panel).slice(offset, len))
    }

    /// Where a post lies in a panel.
    #[inline(always)]
    fn offset(self, len: usize) -> usize {
        assert!(len <= SLOT);
        match len <= Self::LONGEST_IN_HEAD {
            true => offset_of!(Panel, heads) + self.slot % SLOTS * size_of::<Head>() + offset_of!(Head, inline),
            false => offset_of!(Panel, bodies) + self.slot % BODIES * SLOT,
        }
    }

    /// Whether the post of another member has not come. For a look that is `thorough`, one that has gone on without posting
    /// does not count.
    #[inline(always)]
    pub fn is_absent(self, writer: usize, thorough: bool) -> bool {
        let has_left = || self.members[writer].panel.progress.reached.load(Acquire) > self.position;
        writer != self.rank && self.head(writer).stamp.load(Acquire) != self.position && !(thorough && has_left())
    }

    /// One of some members that [is](Self::is_absent). All are looked at, so that their lines travel side by side.
    #[inline(always)]
    pub fn absent(self, writers: impl Iterator<Item = usize>, thorough: bool) -> Option<usize> {
        let mut absent = None;
        for writer in writers {
            if self.is_absent(writer, thorough) {
                absent = Some(writer);
            }
        }
        absent
    }

    /// The `total` of a post that is not absent. It fails unless the writer has posted for the same call and root.
    #[inline(always)]
    pub fn total(self, writer: usize) -> Result<usize> {
        let [stamp, label] = self.stamp_and_label(writer);
        let is_same = stamp == self.position && label % (1 << LENGTH_SHIFT) == self.label;
        if is_same { Ok((label >> LENGTH_SHIFT) as usize) } else { Err(mismatch()) }
    }

    /// The number of the call that a writer has posted for, if that is another and neither has a root or a checksum.
    #[cold]
    pub fn other_call(self, writer: usize) -> Option<usize> {
        let [stamp, label] = self.stamp_and_label(writer);
        let call = label % (1 << LENGTH_SHIFT);
        (stamp == self.position && call != self.label && (call | self.label) >> CALL_BITS == 0).then_some(call as usize)
    }

    /// Whether each of some other members has posted for the same call and root, and with this total. All are looked at.
    #[inline(always)]
    pub fn have_total(self, writers: impl Iterator<Item = usize>, total: usize) -> bool {
        let (label, mut difference) = (self.label_of(total), 0);
        for writer in writers {
            if writer != self.rank {
                let [stamp, found] = self.stamp_and_label(writer);
                difference |= (stamp ^ self.position) | (found ^ label);
            }
        }
        difference == 0
    }

    /// Fails unless they [`have_total`](Self::have_total).
    #[inline(always)]
    pub fn require_total(self, writers: impl Iterator<Item = usize>, total: usize) -> Result<()> {
        if self.have_total(writers, total) { Ok(()) } else { Err(mismatch()) }
    }

    /// The label counts only if the stamp is this step's.
    #[inline(always)]
    fn stamp_and_label(self, writer: usize) -> [u64; 2] {
        let head = self.head(writer);
        #[cfg(test)]
        self.tally.lock().unwrap().flags_read.insert((writer, self.position));
        [head.stamp.load(Acquire), head.label.load(Relaxed)]
    }
}

#[cold]
pub(crate) fn mismatch() -> Error {
    error!(NotSame, "mismatched collectives: another rank is in a different call, or has a different root or size")
}
