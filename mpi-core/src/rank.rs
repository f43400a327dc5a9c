//! The other end of a message or the root of a collective, where that may be no one rank.

use mpi_base::peer::PROC_NULL;
use mpi_base::{Result, ensure, error};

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

#[inline(always)]
pub(crate) fn rank_argument(rank: usize) -> Result<i32> {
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

    #[inline(always)]
    pub(crate) fn argument(self) -> Result<i32> {
        Source::from(self).argument()
    }
}

impl Source {
    #[inline(always)]
    pub(crate) fn argument(self) -> Result<i32> {
        match self {
            Self::Rank(rank) => rank_argument(rank),
            Self::Any => Ok(mpi_engine::ANY_SOURCE),
            Self::Nobody => Ok(PROC_NULL),
        }
    }
}

impl From<usize> for Neighbor {
    #[inline(always)]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<usize> for Source {
    #[inline(always)]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}

impl From<Neighbor> for Source {
    #[inline(always)]
    fn from(neighbor: Neighbor) -> Self {
        neighbor.rank().map_or(Self::Nobody, Self::Rank)
    }
}

/// As the tag of a receive: any tag.
#[doc(alias = "MPI_ANY_TAG")]
pub const ANY_TAG: Option<i32> = None;

/// What a receive or a probe matches.
#[inline(always)]
pub(crate) fn pattern(source: Source, tag: Option<i32>) -> Result<(i32, i32)> {
    ensure!(tag.is_none_or(|tag| tag >= 0), Tag, "a tag must be at least 0, or ANY_TAG");
    Ok((source.argument()?, tag.unwrap_or(mpi_engine::ANY_TAG)))
}

/// The root of a collective. A `usize` converts to it, and only the root's group of an intercommunicator needs more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// This rank; on an intercommunicator, of the other group.
    Rank(usize),
    /// On an intercommunicator: the rank that calls.
    #[doc(alias = "MPI_ROOT")]
    Caller,
    /// On an intercommunicator: another rank of the caller's group.
    OwnGroup,
}

impl Root {
    #[inline(always)]
    pub(crate) fn argument(self) -> i32 {
        match self {
            Self::Rank(rank) => rank.try_into().unwrap_or(i32::MAX),
            Self::Caller => mpi_chapters::collective::ROOT,
            Self::OwnGroup => PROC_NULL,
        }
    }
}

impl From<usize> for Root {
    #[inline(always)]
    fn from(rank: usize) -> Self {
        Self::Rank(rank)
    }
}
