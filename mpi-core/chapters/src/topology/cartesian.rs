//! Grids of ranks, in row-major order.

use std::cmp::Reverse;
use std::sync::Arc;

use mpi_base::{PROC_NULL, Result, ensure, error};

use super::Topology;
use crate::communicator::Communicator;

/// One dimension of a grid.
#[derive(Clone, Copy)]
pub struct Axis {
    /// How many ranks lie along it.
    pub length: i32,
    /// Whether its ends are joined.
    pub periodic: bool,
}

/// A Cartesian topology.
pub struct Grid {
    axes: Vec<Axis>,
    size: usize,
}

impl Grid {
    /// A grid with these dimensions.
    pub fn new(axes: Vec<Axis>) -> Result<Self> {
        let mut size = 1usize;
        for &Axis { length, .. } in &axes {
            ensure!(length > 0, Dims, "dims holds {length}, but each dimension needs at least one rank");
            size = size.saturating_mul(length as usize);
        }
        Ok(Self { axes, size })
    }

    /// Its dimensions.
    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// The number of its ranks.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Where a rank lies.
    pub fn coordinates(&self, rank: i32) -> Result<Vec<i32>> {
        ensure!((rank as usize) < self.size, Rank, "rank is {rank}, but the grid has ranks 0 to {}", self.size - 1);
        let mut stride = self.size as i32;
        let along = |axis: &Axis| {
            stride /= axis.length;
            rank / stride % axis.length
        };
        Ok(self.axes.iter().map(along).collect())
    }

    /// The rank at some coordinates, which wrap in periodic dimensions.
    pub fn rank(&self, coordinates: &[i32]) -> Result<i32> {
        self.axes.iter().zip(coordinates).try_fold(0, |rank, (&Axis { length, periodic }, &at)| {
            ensure!(periodic || (0..length).contains(&at), Arg, "coords holds {at}, outside a dimension of {length}");
            Ok(rank * length + at.rem_euclid(length))
        })
    }

    /// The rank that lies `by` further along a dimension, or `PROC_NULL`.
    pub fn shifted(&self, rank: usize, direction: i32, by: i64) -> Result<i32> {
        let (index, count) = (direction as usize, self.axes.len());
        ensure!(index < count, Dims, "direction is {direction}, but the grid has {count} dimensions");
        Ok(self.step(rank, index, by))
    }

    fn step(&self, rank: usize, index: usize, by: i64) -> i32 {
        let stride: i64 = self.axes[index + 1..].iter().map(|axis| i64::from(axis.length)).product();
        let (length, periodic) = (i64::from(self.axes[index].length), self.axes[index].periodic);
        let from = rank as i64 / stride % length;
        let inside = periodic || (0..length).contains(&(from + by));
        if inside { (rank as i64 + ((from + by).rem_euclid(length) - from) * stride) as i32 } else { PROC_NULL }
    }

    pub(super) fn neighbors(&self, rank: usize) -> Vec<i32> {
        (0..self.axes.len()).flat_map(|index| [-1, 1].map(|by| self.step(rank, index, by))).collect()
    }
}

impl Communicator {
    /// Its grid.
    pub fn grid(&self) -> Result<&Grid> {
        match self.topology() {
            Some(Topology::Cartesian(grid)) => Ok(grid),
            _ => Err(error!(Topology, "comm has no Cartesian topology")),
        }
    }

    /// The communicator of as many of the first ranks as the grid has.
    pub fn with_grid(&self, grid: Grid) -> Result<Option<Arc<Self>>> {
        self.arrange(grid.size, Topology::Cartesian(grid))
    }

    /// The slice of the grid through this rank that has the dimensions to `keep`.
    pub fn subgrid(&self, keep: &[bool]) -> Result<Option<Arc<Self>>> {
        let (grid, mut color, mut axes) = (self.grid()?, 0, Vec::new());
        for ((axis, at), &keep) in grid.axes.iter().zip(grid.coordinates(self.rank() as i32)?).zip(keep) {
            if keep { axes.push(*axis) } else { color = color * axis.length + at }
        }
        self.split_with(Some(color), 0, Some(Arc::new(Topology::Cartesian(Grid::new(axes)?))))
    }
}

/// Fills in the dimensions that are zero, as evenly as can be and the longest first, so that all multiply to `nodes`.
pub fn balance_dimensions(nodes: i32, dimensions: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}, but must be at least 1");
    let mut rest = nodes;
    for &length in dimensions.iter().filter(|&&length| length != 0) {
        ensure!(length > 0 && rest % length == 0, Dims, "the dimensions that dims fixes do not divide {nodes}");
        rest /= length;
    }
    let small = (1..=rest.isqrt()).filter(|divisor| rest % divisor == 0);
    let mut divisors: Vec<i32> = small.flat_map(|divisor| [divisor, rest / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut free: Vec<_> = dimensions.iter_mut().filter(|length| **length == 0).collect();
    let mut search = Search { divisors, count: free.len(), chosen: Vec::new(), best: None };
    search.extend(rest);
    let (_, factors) = search.best.ok_or_else(|| error!(Dims, "dims is fixed, and does not multiply to {nodes}"))?;
    free.iter_mut().enumerate().for_each(|(index, length)| **length = factors.get(index).copied().unwrap_or(1));
    Ok(())
}

/// The spread of some factors; where that is equal, the larger the smallest ones the better.
type Unevenness = (i32, Reverse<Vec<i32>>);

/// Looks for the `count` factors whose largest and smallest are closest. Factors of 1 are left out.
struct Search {
    divisors: Vec<i32>,
    count: usize,
    chosen: Vec<i32>,
    best: Option<(Unevenness, Vec<i32>)>,
}

impl Search {
    fn extend(&mut self, rest: i32) {
        let (left, last) = (self.count - self.chosen.len(), self.chosen.last().copied());
        let largest = self.chosen.first().copied();
        if rest == 1 {
            let rising: Vec<_> = std::iter::repeat_n(1, left).chain(self.chosen.iter().rev().copied()).collect();
            let rank = (largest.unwrap_or(1) - rising.first().unwrap_or(&1), Reverse(rising));
            if self.best.as_ref().is_none_or(|(best, _)| rank < *best) {
                self.best = Some((rank, self.chosen.clone()));
            }
            return;
        }
        for index in 1..self.divisors.partition_point(|&divisor| divisor <= last.unwrap_or(rest)) {
            let factor = self.divisors[index];
            let suffices = factor.checked_pow(left as u32).is_none_or(|most| most >= rest);
            // No later factor is above this one, nor above the even share of the rest.
            let smallest = f64::from(rest).powf(1.0 / left as f64).ceil() as i32;
            let may_win = self.best.as_ref().is_none_or(|(best, _)| largest.unwrap_or(factor) - smallest <= best.0);
            if rest % factor == 0 && suffices && may_win {
                self.chosen.push(factor);
                self.extend(rest / factor);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::balance_dimensions;

    #[test]
    fn dimensions_are_as_even_as_can_be() {
        let balanced =
            |nodes, mut dimensions: Vec<i32>| balance_dimensions(nodes, &mut dimensions).map(|()| dimensions);
        assert_eq!(balanced(72, vec![0, 0]).unwrap(), [9, 8]);
        assert_eq!(balanced(5040, vec![0, 0, 0]).unwrap(), [21, 16, 15]);
        assert_eq!(balanced(98784, vec![0; 5]).unwrap(), [14, 14, 9, 8, 7]);
        assert_eq!(balanced(7, vec![0, 0, 0]).unwrap(), [7, 1, 1]);
        assert_eq!(balanced(6, vec![0, 3, 0]).unwrap(), [2, 3, 1]);
        assert_eq!(balanced(2_095_133_040, vec![0; 6]).unwrap().iter().product::<i32>(), 2_095_133_040);
        assert_eq!(balanced(1, vec![]).unwrap(), []);
        assert!(balanced(7, vec![0, 3, 0]).is_err() && balanced(4, vec![2]).is_err());
    }
}
