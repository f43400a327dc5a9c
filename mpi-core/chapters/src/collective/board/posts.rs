//! What the members of a board have posted for one step.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi_base::{Error, Result, error};

use super::panel::Head;
use super::{LENGTH_SHIFT, LINE, Member, Part};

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
    pub const LONGEST_IN_HEAD: usize = size_of::<Head>() - std::mem::offset_of!(Head, inline);
    /// A longer one does not cross with its stamp.
    pub const LONGEST_BESIDE_STAMP: usize = LINE - std::mem::offset_of!(Head, inline);

    #[inline(always)]
    fn head(self, member: usize) -> &'static Head {
        &self.members[member].panel.heads[self.slot % super::SLOTS]
    }

    /// The post of a member, if it has `len` bytes. One's own may be written while nobody is
    /// [`lagging`](super::Turn::lagging), until it is published. Any may be read once it is not [`absent`](Self::absent).
    #[inline(always)]
    pub fn part(self, member: usize, len: usize) -> Part<'a> {
        match len <= Self::LONGEST_IN_HEAD {
            true => Part::within(&self.head(member).inline).slice(0, len),
            false => Part::within(&self.members[member].panel.bodies[self.slot % super::SLOTS]).slice(0, len),
        }
    }

    /// One of some other members whose post has not come. All are looked at, so that their lines travel side by side. A
    /// look that is `thorough` does not count one that has gone on without posting.
    #[inline(always)]
    pub fn absent(self, writers: impl Iterator<Item = usize>, thorough: bool) -> Option<usize> {
        let mut absent = None;
        for writer in writers {
            let has_left = || self.members[writer].panel.progress.reached.load(Acquire) > self.position;
            if writer != self.rank
                && self.head(writer).stamp.load(Acquire) != self.position
                && !(thorough && has_left())
            {
                absent = Some(writer);
            }
        }
        absent
    }

    /// The `total` of a post that is not absent. It fails unless the writer has posted for the same call and root.
    #[inline(always)]
    pub fn total(self, writer: usize) -> Result<usize> {
        match self.label_of(writer) {
            Some(label) if label % (1 << LENGTH_SHIFT) == self.label => Ok((label >> LENGTH_SHIFT) as usize),
            _ => Err(mismatch()),
        }
    }

    /// Whether each of some other members has posted for the same call and root, and with this total.
    #[inline(always)]
    pub fn have_total(self, mut writers: impl Iterator<Item = usize>, total: usize) -> bool {
        let label = (total as u64) << LENGTH_SHIFT | self.label;
        writers.all(|writer| writer == self.rank || self.label_of(writer) == Some(label))
    }

    /// Fails unless they [`have_total`](Self::have_total).
    #[inline(always)]
    pub fn require_total(self, writers: impl Iterator<Item = usize>, total: usize) -> Result<()> {
        if self.have_total(writers, total) { Ok(()) } else { Err(mismatch()) }
    }

    #[inline(always)]
    fn label_of(self, writer: usize) -> Option<u64> {
        let head = self.head(writer);
        (head.stamp.load(Acquire) == self.position).then_some(())?;
        #[cfg(test)]
        self.tally.lock().unwrap().flags_read.insert((writer, self.position));
        Some(head.label.load(Relaxed))
    }
}

#[cold]
fn mismatch() -> Error {
    error!(NotSame, "mismatched collectives: another rank is in a different call, or has a different root or size")
}
