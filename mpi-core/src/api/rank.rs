//! The other end of a message, where that may be no one rank.

use mpi_base::error;
use mpi_base::peer::PROC_NULL;

use crate::Result;

/// As the source of a receive: any rank.
#[doc(alias = "MPI_ANY_SOURCE")]
pub const ANY_SOURCE: Source = Source::Any;

/// A rank, or nobody, as past the edge of a grid. Sends take it, and so do receives; a `usize` converts to it.
///
/// A send to nobody and a receive from nobody succeed at once and move no data, so an exchange needs no special case
/// at an edge:
///
/// ```
/// mpi_core::run(|world| {
///     let line = world.cartesian([0], [false])?.expect("a free dimension takes in all ranks");
///     let (left, right) = (line.neighbor(0, -1)?, line.neighbor(0, 1)?);
///     let mut halo = [-1];
///     line.send_receive(&[line.rank() as i32], right, &mut halo, left, 0)?;
///     assert_eq!(halo, [line.rank() as i32 - 1]);
///     Ok::<_, mpi_core::Error>(())
/// })
/// .unwrap();
/// ```
///
/// Anybody is no destination:
///
/// ```compile_fail,E0277
/// mpi_core::run(|world| world.send(&[1], mpi_core::ANY_SOURCE, 0)).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Neighbor {
    /// This rank.
    Rank(usize),
    /// No rank.
    #[doc(alias = "MPI_PROC_NULL")]
    Nobody,
}

/// Whom a receive takes a message from. A `usize` and a [`Neighbor`] convert to it.
///
/// An `Option` does not, since `None` could mean anybody as well as nobody:
///
/// ```compile_fail,E0277
/// mpi_core::run(|world| world.receive(&mut [0], world.rank().checked_sub(1), 0)).unwrap();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// This rank.
    Rank(usize),
    /// Any rank.
    Any,
    /// No rank: the receive is complete at once, and leaves its buffer as it is.
    Nobody,
}

pub(super) fn rank_argument(rank: usize) -> Result<i32> {
    i32::try_from(rank).map_err(|_| error!(Rank, "there is no rank {rank}"))
}

impl Neighbor {
    /// Its rank, unless it is nobody.
    pub fn rank(self) -> Option<usize> {
        match self {
            Self::Rank(rank) => Some(rank),
            Self::Nobody => None,
        }
    }

    pub(super) fn argument(self) -> Result<i32> {
        Source::from(self).argument()
    }
}

impl Source {
    pub(super) fn argument(self) -> Result<i32> {
        match self {
            Self::Rank(rank) => rank_argument(rank),
            Self::Any => Ok(mpi_engine::ANY_SOURCE),
            Self::Nobody => Ok(PROC_NULL),
        }
    }
}

impl From<usize> for Neighbor {
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<usize> for Source {
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<Neighbor> for Source {
    fn from(neighbor: Neighbor) -> Self {
        neighbor.rank().map_or(Self::Nobody, Self::Rank)
    }
}
