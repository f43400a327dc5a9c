//! Type maps of parts of multidimensional arrays. Dimensions are given fastest first, as in Fortran.

use mpi_base::{Result, ensure};

use super::TypeMap;

/// One dimension of a subarray.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    /// The length of the whole array.
    pub size: i64,
    /// The length of the part.
    pub length: i64,
    /// Where the part begins.
    pub start: i64,
}

/// How one dimension is dealt out to processes. `None` asks for the default block length.
#[derive(Clone, Copy, Debug)]
pub enum Distribution {
    /// Not at all.
    Whole,
    /// One block to each.
    Block(Option<i64>),
    /// Blocks in turn.
    Cyclic(Option<i64>),
}

/// One dimension of a distributed array.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// The length of the whole array.
    pub size: i64,
    /// How it is dealt out.
    pub distribution: Distribution,
    /// The length of the process grid.
    pub processes: i64,
}

/// Which index of an array changes fastest in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The last.
    C,
    /// The first.
    Fortran,
}

impl Order {
    fn fastest_first<T>(self, mut dimensions: Vec<T>) -> Result<Vec<T>> {
        ensure!(!dimensions.is_empty(), Dims, "ndims is 0, but an array has at least one dimension");
        if self == Self::C {
            dimensions.reverse();
        }
        Ok(dimensions)
    }
}

impl TypeMap {
    /// A box within an array of this type.
    pub fn subarray(&self, sections: Vec<Section>, order: Order) -> Result<Self> {
        order.fastest_first(sections)?.iter().try_fold(self.clone(), |row, &Section { size, length, start }| {
            ensure!(
                size >= 0 && length >= 0 && start >= 0 && start <= size - length,
                Arg,
                "a subarray of {length} from {start} on does not fit in a dimension of {size}"
            );
            Self::blocks([(length as usize, row.distance(start)?, &row)])?.resized(0, row.distance(size)?)
        })
    }

    /// The part of an array of this type that falls to process `rank` of `size`.
    pub fn distributed(&self, size: i64, rank: i64, shares: Vec<Share>, order: Order) -> Result<Self> {
        ensure!((0..size).contains(&rank), Arg, "rank is {rank}, but size is {size}");
        let grid = shares.iter().try_fold(1i64, |all, share| all.checked_mul(share.processes).filter(|&all| all > 0));
        ensure!(grid == Some(size), Arg, "array_of_psizes must be positive and multiply to size, which is {size}");
        // The process grid is in row-major order whatever the order of the array.
        let mut stride = size;
        let placed = shares.into_iter().map(|share| {
            stride /= share.processes;
            (share, rank / stride % share.processes)
        });
        order.fastest_first(placed.collect())?.iter().try_fold(self.clone(), |row, (share, at)| row.dealt(share, *at))
    }

    fn dealt(&self, &Share { size, distribution, processes }: &Share, coordinate: i64) -> Result<Self> {
        ensure!(size >= 0, Arg, "array_of_gsizes holds {size}, which is negative");
        let even = (size as u64).div_ceil(processes as u64).max(1) as i64;
        let block = match distribution {
            Distribution::Whole => {
                ensure!(processes == 1, Arg, "a dimension that is not distributed has {processes} processes, not 1");
                even
            }
            Distribution::Block(block) => {
                let block = block.unwrap_or(even);
                ensure!(block >= even, Arg, "{processes} blocks of {block} do not cover a dimension of {size}");
                block
            }
            Distribution::Cyclic(block) => block.unwrap_or(1),
        };
        ensure!(block > 0, Arg, "array_of_dargs holds {block}, but a block has at least one element");
        let (first, period) = (block.saturating_mul(coordinate).min(size), block.saturating_mul(processes));
        let (mut whole, mut tail) = ((size - first) / period, (size - first) % period);
        if tail >= block {
            (whole, tail) = (whole + 1, 0);
        }
        let cycles = self.vector(whole as usize, block.min(size) as usize, self.distance(period.min(size))?)?;
        let parts = [(1, self.distance(first)?, &cycles), (tail as usize, self.distance(size - tail)?, self)];
        Self::blocks(parts)?.resized(0, self.distance(size)?)
    }
}
