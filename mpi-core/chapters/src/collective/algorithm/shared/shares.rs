//! How the ranks of a group divide a piece of a reduction, so that all fold at once.

use std::ops::Range;

use mpi_memory::Kernel;

use crate::collective::board::{Part, Posts};

/// A smaller share is not worth its flag, where all ranks are one group. A holder of more reads more lines than a core can
/// wait for at a time.
pub(super) const LEAST_SHARE: usize = 128;
/// The same with several levels, where a flag has more readers, and further off.
pub(super) const LEAST_SHARE_IN_LEVELS: usize = 512;

/// Whole values that fill about a cache line.
pub(super) fn grain(kernel: Option<Kernel>) -> usize {
    kernel.map_or(64, |kernel| 64usize.next_multiple_of(kernel.unit))
}

/// How a piece is spread over consecutive ranks. The first has a share even if it is empty.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    first: usize,
    pub each: usize,
    pub len: usize,
}

impl Shares {
    #[inline(always)]
    pub fn new(ranks: &Range<usize>, len: usize, least: usize, grain: usize) -> Self {
        let is_whole = ranks.len() == 1 || len <= least;
        let each = if is_whole { len.max(1) } else { len.div_ceil(ranks.len()).max(least).next_multiple_of(grain) };
        Self { first: ranks.start, each, len }
    }

    #[inline(always)]
    pub fn of(self, rank: usize) -> Option<Range<usize>> {
        let start = (rank - self.first) * self.each;
        (start < self.len.max(1)).then(|| start..self.len.min(start + self.each))
    }

    #[inline(always)]
    pub fn holder(self, byte: usize) -> usize {
        self.first + if byte < self.each { 0 } else { byte / self.each }
    }

    #[inline(always)]
    pub fn holders(self, bytes: &Range<usize>) -> Range<usize> {
        self.holder(bytes.start)..self.holder(bytes.end.saturating_sub(1)) + 1
    }

    /// Puts the piece together from the posts of all its holders, in few instructions for each.
    #[inline(never)]
    pub fn copy_all(self, posts: Posts<'_>, out: Part<'_>) {
        let last = self.holder(self.len - 1);
        let start_of_last = (last - self.first) * self.each;
        let (whole, rest) = (posts.parts(self.first..last, self.each), posts.part(last, self.len - start_of_last));
        for share in whole.clone() {
            share.prefetch();
        }
        rest.prefetch();
        let place = |(index, share)| [share, out.slice(index * self.each, self.each)];
        Part::copy_each(self.each, whole.enumerate().map(place));
        rest.copy_to(out.rest(start_of_last));
    }
}
