//! Communicators whose ranks form a grid.

use mpi_base::{Result, ensure, error};
use mpi_chapters::topology::cartesian::{Axis, Grid, balance_dimensions};

use crate::call::call;
use crate::communicator::Communicator;
use crate::rank::{Neighbor, rank_argument};

/// A [`Communicator`] whose ranks form a grid of `N` dimensions, in row-major order. The neighbours of a rank are, for
/// each dimension, the one below and then the one above.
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
#[derive(Clone, Debug)]
pub struct Cartesian<'job, const N: usize>(pub(super) Communicator<'job>);

impl<'job> Communicator<'job> {
    /// A grid with these lengths, each of whose dimensions may have its ends joined. Lengths of 0 are chosen, as
    /// evenly as can be, so that it has all ranks. All ranks call it, and those beyond the grid get `None`.
    #[doc(alias = "MPI_Cart_create", alias = "MPI_Dims_create")]
    #[track_caller]
    pub fn cartesian<const N: usize>(
        &self,
        shape: [usize; N],
        periodic: [bool; N],
    ) -> Result<Option<Cartesian<'job, N>>> {
        let grid = self.construct_some("cartesian", || {
            let mut lengths = shape.map(|length| length.try_into().unwrap_or(i32::MAX));
            if lengths.contains(&0) {
                balance_dimensions(self.size() as i32, &mut lengths)?;
            }
            let axes = lengths.into_iter().zip(periodic).map(|(length, periodic)| Axis { length, periodic });
            self.inner.with_grid(Grid::new(axes.collect())?)
        });
        Ok(grid?.map(Cartesian))
    }
}

impl<'job, const N: usize> Cartesian<'job, N> {
    fn grid(&self) -> &Grid {
        self.0.inner.grid().expect("it was made with a grid")
    }

    /// The number of ranks along each dimension.
    #[doc(alias = "MPI_Cart_get")]
    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|dimension| self.grid().axes()[dimension].length as usize)
    }

    /// Whether each dimension has its ends joined.
    pub fn periodic(&self) -> [bool; N] {
        std::array::from_fn(|dimension| self.grid().axes()[dimension].periodic)
    }

    /// Where a rank lies.
    #[doc(alias = "MPI_Cart_coords")]
    #[track_caller]
    pub fn coordinates(&self, rank: usize) -> Result<[usize; N]> {
        let coordinates = call("coordinates", || self.grid().coordinates(rank_argument(rank)?))?;
        Ok(std::array::from_fn(|dimension| coordinates[dimension] as usize))
    }

    /// The rank at some coordinates, which wrap in periodic dimensions.
    #[doc(alias = "MPI_Cart_rank")]
    #[track_caller]
    pub fn rank_at(&self, coordinates: [usize; N]) -> Result<usize> {
        let narrow = |at: usize| i32::try_from(at).map_err(|_| error!(Arg, "a coordinate is {at}, which is too large"));
        call("rank_at", || {
            Ok(self.grid().rank(&coordinates.into_iter().map(narrow).collect::<Result<Vec<_>>>()?)? as usize)
        })
    }

    fn shifted(&self, dimension: usize, steps: i64) -> Result<Neighbor> {
        let rank = self.grid().shifted(self.0.rank(), dimension.try_into().unwrap_or(i32::MAX), steps)?;
        Ok(rank.try_into().map_or(Neighbor::Nobody, Neighbor::Rank))
    }

    /// The rank that lies so many steps from this one along a dimension, or nobody if that is past an end.
    #[track_caller]
    pub fn neighbor(&self, dimension: usize, steps: i32) -> Result<Neighbor> {
        call("neighbor", || self.shifted(dimension, steps.into()))
    }

    /// Where data comes from and goes to, when all ranks move theirs by so many steps along a dimension.
    #[doc(alias = "MPI_Cart_shift")]
    #[track_caller]
    pub fn shift(&self, dimension: usize, steps: i32) -> Result<(Neighbor, Neighbor)> {
        call("shift", || Ok((self.shifted(dimension, -i64::from(steps))?, self.shifted(dimension, steps.into())?)))
    }

    /// The slice through this rank that has the `M` dimensions to `keep`. All ranks call it.
    #[doc(alias = "MPI_Cart_sub")]
    #[track_caller]
    pub fn slice<const M: usize>(&self, keep: [bool; N]) -> Result<Cartesian<'job, M>> {
        let slice = self.0.construct("slice", || {
            let kept = keep.iter().filter(|&&keep| keep).count();
            ensure!(kept == M, Dims, "keep names {kept} dimensions, but the slice has {M}");
            self.0.inner.subgrid(&keep)?.ok_or_else(|| error!(Intern, "a rank of a grid lies in no slice"))
        });
        slice.map(Cartesian)
    }
}
