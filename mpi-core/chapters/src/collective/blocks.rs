//! A buffer with a block for each rank.

use mpi_base::Result;
use mpi_memory::Buffer;

/// The blocks that a collective operation sends to, or receives from, each rank.
#[derive(Clone)]
pub struct Blocks(Arrangement);

#[derive(Clone)]
enum Arrangement {
    Even { whole: Buffer, len: usize, count: usize },
    Uneven(Vec<Buffer>),
}

impl Blocks {
    /// A buffer cut into `count` equal blocks.
    pub fn even(whole: Buffer, count: usize) -> Self {
        Self(Arrangement::Even { len: whole.len().checked_div(count).unwrap_or(0), whole, count })
    }

    /// Blocks of any length, anywhere.
    pub fn uneven(blocks: Vec<Buffer>) -> Self {
        Self(Arrangement::Uneven(blocks))
    }

    pub(crate) fn count(&self) -> usize {
        match &self.0 {
            Arrangement::Even { count, .. } => *count,
            Arrangement::Uneven(blocks) => blocks.len(),
        }
    }

    #[inline(always)]
    pub(crate) fn block(&self, index: usize) -> Buffer {
        let (buffer, start, len) = self.locate(index);
        buffer.slice(start, len)
    }

    /// The buffer that holds a block, and its start and length there. That needs no buffer of its own.
    #[inline(always)]
    pub(crate) fn locate(&self, index: usize) -> (&Buffer, usize, usize) {
        match &self.0 {
            Arrangement::Even { whole, len, .. } => (whole, index * len, *len),
            Arrangement::Uneven(blocks) => (&blocks[index], 0, blocks[index].len()),
        }
    }

    #[inline(always)]
    pub(crate) fn len_of(&self, index: usize) -> usize {
        self.locate(index).2
    }

    /// The length of each block, if the call makes them equal on all ranks.
    pub(crate) fn even_len(&self) -> Option<usize> {
        matches!(self.0, Arrangement::Even { .. }).then(|| self.len_of(0))
    }

    /// All the blocks as one buffer, if the call makes them one on all ranks.
    pub(crate) fn whole(&self) -> Option<&Buffer> {
        match &self.0 {
            Arrangement::Even { whole, .. } => Some(whole),
            Arrangement::Uneven(_) => None,
        }
    }

    /// All the blocks one by one, if the call does not make them equal.
    #[inline(always)]
    pub(crate) fn separate(&self) -> Option<&[Buffer]> {
        match &self.0 {
            Arrangement::Even { .. } => None,
            Arrangement::Uneven(blocks) => Some(blocks),
        }
    }

    pub(crate) fn total(&self) -> usize {
        match &self.0 {
            Arrangement::Even { len, count, .. } => len * count,
            Arrangement::Uneven(blocks) => blocks.iter().map(Buffer::len).sum(),
        }
    }

    /// Calls `copy` with the blocks, from `first` on and round to the one before it, and their places in `packed`.
    fn pair_with(&self, packed: &Buffer, first: usize, copy: impl Fn(&Buffer, &Buffer)) {
        let mut done = 0;
        let mut next = |blocks: Buffer| {
            copy(&blocks, &packed.slice(done, blocks.len()));
            done += blocks.len();
        };
        match &self.0 {
            Arrangement::Even { whole, len, count } => {
                next(whole.slice(first * len, (count - first) * len));
                next(whole.slice(0, first * len));
            }
            Arrangement::Uneven(blocks) => blocks[first..].iter().chain(&blocks[..first]).cloned().for_each(next),
        }
    }

    /// A packed copy of the blocks, which begins with block `first`.
    pub(crate) fn rotated(&self, first: usize) -> Result<Buffer> {
        let packed = Buffer::scratch(self.total())?;
        self.pair_with(&packed, first, |blocks, place| blocks.copy_to(place));
        Ok(packed)
    }

    /// Fills the blocks from a packed copy that begins with block `first`.
    pub(crate) fn fill(&self, packed: &Buffer, first: usize) {
        self.pair_with(packed, first, |blocks, place| place.copy_to(blocks));
    }
}
