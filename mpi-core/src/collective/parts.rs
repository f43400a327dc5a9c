//! How a buffer is cut into a part for each rank.

#![allow(unsafe_code)]

use mpi_base::{Result, ensure, error};
use mpi_chapters::collective::Blocks;
use mpi_memory::Buffer;

use crate::data::layout::mix;
use crate::data::message::{Message, size_of_item};
use crate::data::selection::Selection;

/// The part of a buffer for each rank or neighbour, in a collective whose parts vary. A slice, an array or a `Vec` of
/// counts or of selections converts to it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Parts<'a, T> {
    /// So many items for each. They follow each other, and fill the buffer.
    Counts(&'a [usize]),
    /// Any items for each, as with MPI's displacements, or a datatype for each rank.
    Selections(&'a [Selection<T>]),
}

impl<T> Clone for Parts<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Parts<'_, T> {}

macro_rules! conversions {
    ($($variant:ident $each:ty),*) => {$(
        impl<'a, T> From<&'a [$each]> for Parts<'a, T> {
            fn from(parts: &'a [$each]) -> Self {
                Self::$variant(parts)
            }
        }

        impl<'a, T, const N: usize> From<&'a [$each; N]> for Parts<'a, T> {
            fn from(parts: &'a [$each; N]) -> Self {
                Self::$variant(parts)
            }
        }

        impl<'a, T> From<&'a Vec<$each>> for Parts<'a, T> {
            fn from(parts: &'a Vec<$each>) -> Self {
                Self::$variant(parts)
            }
        }
    )*};
}

conversions!(Counts usize, Selections Selection<T>);

#[inline(always)]
pub(crate) fn require_len(name: &str, len: usize, needed: usize) -> Result<()> {
    ensure!(len == needed, Count, "{name} has {len} items, but must have {needed}");
    Ok(())
}

impl<'a, T: Message> Parts<'a, T> {
    pub(crate) fn counts(self) -> impl ExactSizeIterator<Item = usize> + use<'a, T> {
        let len = match self {
            Self::Counts(counts) => counts.len(),
            Self::Selections(selections) => selections.len(),
        };
        (0..len).map(move |index| match self {
            Self::Counts(counts) => counts[index],
            Self::Selections(selections) => selections[index].count(),
        })
    }

    /// The items of the shortest buffer that has them.
    pub(crate) fn reach(self) -> usize {
        match self {
            Self::Counts(counts) => counts.iter().fold(0, |sum: usize, &count| sum.saturating_add(count)),
            Self::Selections(selections) => selections.iter().map(|it| it.span().end).max().unwrap_or(0),
        }
    }

    pub(crate) fn digest(self) -> u64 {
        self.counts().fold(1, |digest, count| mix(digest, count as u64))
    }

    pub(crate) fn require_count(self, name: &str, blocks: usize) -> Result<()> {
        let given = self.counts().len();
        ensure!(given == blocks, Count, "{name} has {given} parts, but must have {blocks}");
        Ok(())
    }

    /// Cuts a buffer, whose memory outlasts the result.
    pub(crate) fn cut(self, name: &str, whole: &Buffer, blocks: usize) -> Result<Blocks> {
        self.require_count(name, blocks)?;
        let (size, mut start) = (size_of_item::<T>(), 0);
        let blocks = match self {
            Self::Counts(counts) => {
                require_len(name, whole.len() / size, self.reach())?;
                let next = |&count: &usize| {
                    start += count * size;
                    whole.slice(start - count * size, count * size)
                };
                counts.iter().map(next).collect()
            }
            Self::Selections(_) if whole.is_on_gpu() => {
                return Err(error!(Buffer, "{name} is on a GPU, so its parts must be counts"));
            }
            Self::Selections(selections) => {
                let select = |selection: &Selection<T>| {
                    selection.require_within(whole.len() / size)?;
                    // SAFETY: the caller keeps the memory alive, be it the program's or that of a staging copy.
                    unsafe { whole.select(0, 1, &selection.packed_map()?) }
                };
                selections.iter().map(select).collect::<Result<_>>()?
            }
        };
        Ok(Blocks::uneven(blocks))
    }
}
