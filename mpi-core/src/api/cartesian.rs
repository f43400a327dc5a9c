//! Communicators whose ranks form a grid.

use std::ops::Deref;

use mpi_base::{ensure, error};
use mpi_chapters::collective::Blocks;
use mpi_chapters::topology::cartesian::{Axis, Grid, balance_dimensions};

use super::collective::require_len;
use super::element::{Element, lend};
use super::{Communicator, Neighbor, rank_argument};
use crate::Result;

/// A [`Communicator`] whose ranks form a grid of `N` dimensions, in row-major order.
///
/// ```
/// mpi_core::run(|world| {
///     let torus = world.cartesian([0, 0], [true, true])?.expect("a free dimension takes in all ranks");
///     let mut around = [0; 4];
///     torus.neighbor_all_gather(&[torus.rank()], &mut around)?;
///     assert_eq!(Some(around[1]), torus.neighbor(0, 1)?.rank());
///     Ok::<_, mpi_core::Error>(())
/// })
/// .unwrap();
/// ```
#[derive(Debug)]
pub struct Cartesian<'job, const N: usize>(Communicator<'job>);

impl<'job> Communicator<'job> {
    /// A grid with these lengths, each of whose dimensions may have its ends joined. Lengths of 0 are chosen, as
    /// evenly as can be, so that it has all ranks. All ranks call it, and those beyond the grid get `None`.
    #[doc(alias = "MPI_Cart_create", alias = "MPI_Dims_create")]
    pub fn cartesian<const N: usize>(
        &self,
        shape: [usize; N],
        periodic: [bool; N],
    ) -> Result<Option<Cartesian<'job, N>>> {
        let mut lengths = shape.map(|length| length.try_into().unwrap_or(i32::MAX));
        if lengths.contains(&0) {
            balance_dimensions(self.size() as i32, &mut lengths)?;
        }
        let axes = lengths.into_iter().zip(periodic).map(|(length, periodic)| Axis { length, periodic });
        Ok(self.inner.with_grid(Grid::new(axes.collect())?)?.map(|inner| Cartesian(Self::new(inner))))
    }
}

impl<'job, const N: usize> Cartesian<'job, N> {
    fn grid(&self) -> &Grid {
        self.inner.grid().expect("it was made with a grid")
    }

    /// The number of ranks along each dimension.
    #[doc(alias = "MPI_Cart_get")]
    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|dimension| self.grid().axes()[dimension].length as usize)
    }

    /// Where a rank lies.
    #[doc(alias = "MPI_Cart_coords")]
    pub fn coordinates(&self, rank: usize) -> Result<[usize; N]> {
        let coordinates = self.grid().coordinates(rank_argument(rank)?)?;
        Ok(std::array::from_fn(|dimension| coordinates[dimension] as usize))
    }

    /// The rank at some coordinates, which wrap in periodic dimensions.
    #[doc(alias = "MPI_Cart_rank")]
    pub fn rank_at(&self, coordinates: [usize; N]) -> Result<usize> {
        let narrow = |at: usize| i32::try_from(at).map_err(|_| error!(Arg, "a coordinate is {at}, which is too large"));
        Ok(self.grid().rank(&coordinates.into_iter().map(narrow).collect::<Result<Vec<_>>>()?)? as usize)
    }

    /// The rank that lies so many steps from this one along a dimension, or nobody if that is past an end.
    #[doc(alias = "MPI_Cart_shift")]
    pub fn neighbor(&self, dimension: usize, steps: i32) -> Result<Neighbor> {
        let dimension = dimension.try_into().unwrap_or(i32::MAX);
        Ok(self
            .grid()
            .shifted(self.rank(), dimension, steps.into())?
            .try_into()
            .map_or(Neighbor::Nobody, Neighbor::Rank))
    }

    /// The slice through this rank that has the `M` dimensions to `keep`. All ranks call it.
    #[doc(alias = "MPI_Cart_sub")]
    pub fn slice<const M: usize>(&self, keep: [bool; N]) -> Result<Cartesian<'job, M>> {
        let kept = keep.iter().filter(|&&keep| keep).count();
        ensure!(kept == M, Dims, "keep names {kept} dimensions, but the slice has {M}");
        Ok(Cartesian(Communicator::new(self.inner.subgrid(&keep)?.expect("every rank lies in a slice"))))
    }

    /// Sends `data` to each neighbour, and fills `result` with a part from each: for each dimension, the one below
    /// and then the one above. The part of a neighbour that is past an end stays as it is. All ranks call it.
    #[doc(alias = "MPI_Neighbor_allgather")]
    pub fn neighbor_all_gather<T: Element>(&self, data: &[T], result: &mut [T]) -> Result<()> {
        require_len("result", result.len(), data.len().saturating_mul(2 * N))?;
        let neighbors = self.inner.neighbors()?;
        lend(data, result, |data, result| self.inner.run(neighbors.allgather(&data, &Blocks::even(result, 2 * N))))
    }

    /// As [`neighbor_all_gather`](Self::neighbor_all_gather), where `data` has a part for each neighbour.
    #[doc(alias = "MPI_Neighbor_alltoall")]
    pub fn neighbor_all_to_all<T: Element>(&self, data: &[T], result: &mut [T]) -> Result<()> {
        require_len("data", data.len(), data.len().checked_next_multiple_of(2 * N).unwrap_or(0))?;
        require_len("result", result.len(), data.len())?;
        let (neighbors, parts) = (self.inner.neighbors()?, |row| Blocks::even(row, 2 * N));
        lend(data, result, |data, result| self.inner.run(neighbors.alltoall(&parts(data), &parts(result))))
    }
}

impl<'job, const N: usize> Deref for Cartesian<'job, N> {
    type Target = Communicator<'job>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
