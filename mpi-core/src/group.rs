//! Ordered sets of processes.

use std::fmt;

use mpi_base::Result;

use crate::call::call;

/// Processes in an order, which gives them their ranks. Its calls are local.
///
/// ```
/// let world = mpi_core::world()?;
/// let even = world.group().include((0..world.size()).step_by(2))?;
/// assert_eq!(world.create(&even)?.is_some(), world.rank() % 2 == 0);
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[doc(alias = "MPI_Group", alias = "MPI_Group_free")]
#[derive(Clone, Default)]
pub struct Group(pub(crate) mpi_base::Group);

/// How two groups or two communicators relate, from the closest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    /// They are the same communicator, or groups with the same members in the same order.
    Identical,
    /// They are two communicators whose groups are identical.
    Congruent,
    /// They have the same members, in another order.
    Similar,
    /// They have different members.
    Unequal,
}

impl Similarity {
    pub(crate) fn of(similarity: mpi_base::Similarity) -> Self {
        [Self::Identical, Self::Congruent, Self::Similar, Self::Unequal][similarity as usize]
    }
}

impl Group {
    /// The number of members.
    #[doc(alias = "MPI_Group_size")]
    pub fn size(&self) -> usize {
        self.0.size()
    }

    /// The rank of this process, if it is a member.
    #[doc(alias = "MPI_Group_rank")]
    pub fn rank(&self) -> Option<usize> {
        self.0.rank()
    }

    /// The rank in `other` of the process that has `rank` here, if both have it.
    #[doc(alias = "MPI_Group_translate_ranks")]
    pub fn translate(&self, rank: usize, other: &Self) -> Option<usize> {
        (rank < self.size()).then(|| other.0.rank_of(self.0.peer(rank)))?
    }

    /// How it relates to another.
    #[doc(alias = "MPI_Group_compare")]
    pub fn compare(&self, other: &Self) -> Similarity {
        Similarity::of(self.0.compare(&other.0))
    }

    /// Its members, and then those of the other that it lacks.
    #[doc(alias = "MPI_Group_union")]
    pub fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    /// Its members that the other has.
    #[doc(alias = "MPI_Group_intersection")]
    pub fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    /// Its members that the other lacks.
    #[doc(alias = "MPI_Group_difference")]
    pub fn difference(&self, other: &Self) -> Self {
        Self(self.0.difference(&other.0))
    }

    /// The members with these ranks, in this order. Each may be named once.
    #[doc(alias = "MPI_Group_incl", alias = "MPI_Group_range_incl")]
    #[track_caller]
    pub fn include(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        // One more than it has is enough to find the fault in an endless range.
        let ranks: Vec<_> =
            ranks.into_iter().take(self.size() + 1).map(|it| it.try_into().unwrap_or(i64::MAX)).collect();
        call("Group::include", || self.0.include(ranks).map(Self))
    }

    /// The members without these ranks.
    #[doc(alias = "MPI_Group_excl", alias = "MPI_Group_range_excl")]
    #[track_caller]
    pub fn exclude(&self, ranks: impl IntoIterator<Item = usize>) -> Result<Self> {
        Ok(self.difference(&self.include(ranks)?))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Group").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
