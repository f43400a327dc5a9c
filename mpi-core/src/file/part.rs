//! The items of a file that a rank sees.

use std::ops::Range;

use mpi_base::{Result, ensure};
use mpi_memory::{Distribution, Order, Section, Share, TypeMap};

/// The items of a file that one rank sees. An array is in row-major order, and repeats to the end of the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part<'a> {
    /// All of them.
    Whole,
    /// A box within an array.
    #[doc(alias = "MPI_Type_create_subarray")]
    Box {
        /// The lengths of the array.
        shape: &'a [usize],
        /// The indices of the box's first item.
        start: &'a [usize],
        /// The lengths of the box.
        size: &'a [usize],
    },
    /// The blocks of an array that fall to this rank, when they are dealt in turn to a grid of all ranks.
    #[doc(alias = "MPI_Type_create_darray")]
    Cyclic {
        /// The lengths of the array.
        shape: &'a [usize],
        /// The lengths of a block.
        block: &'a [usize],
        /// The lengths of the grid.
        grid: &'a [usize],
    },
    /// Some ranges, in rising order, of every `period` items.
    Ranges {
        /// The ranges.
        ranges: &'a [Range<usize>],
        /// After how many items they repeat.
        period: usize,
    },
}

pub(super) fn signed(number: impl TryInto<i64>) -> i64 {
    // The core refuses this as too large, on all ranks together.
    number.try_into().unwrap_or(i64::MAX)
}

/// The three numbers of each dimension.
fn dimensions([first, second, third]: [&[usize]; 3]) -> Result<impl Iterator<Item = [i64; 3]>> {
    ensure!(first.len() == second.len() && first.len() == third.len(), Dims, "the slices of the part differ in length");
    Ok((0..first.len()).map(move |at| [first[at], second[at], third[at]].map(signed)))
}

impl Part<'_> {
    pub(super) fn map(self, item: &TypeMap, rank: usize, ranks: usize) -> Result<TypeMap> {
        match self {
            Self::Whole => Ok(item.clone()),
            Self::Box { shape, start, size } => {
                let sections =
                    dimensions([shape, start, size])?.map(|[size, start, length]| Section { size, length, start });
                item.subarray(sections.collect(), Order::C)
            }
            Self::Ranges { ranges, period } => {
                ensure!(ranges.iter().all(|range| range.end <= period), Arg, "a range ends after the period, {period}");
                let blocks = ranges.iter().map(|range| Ok((range.len(), item.distance(signed(range.start))?)));
                item.indexed(&blocks.collect::<Result<Vec<_>>>()?)?.resized(0, item.distance(signed(period))?)
            }
            Self::Cyclic { shape, block, grid } => {
                let share = |[size, block, processes]: [i64; 3]| Share {
                    size,
                    distribution: Distribution::Cyclic(Some(block)),
                    processes,
                };
                item.distributed(
                    signed(ranks),
                    signed(rank),
                    dimensions([shape, block, grid])?.map(share).collect(),
                    Order::C,
                )
            }
        }
    }
}
