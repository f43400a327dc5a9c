//! Making communicators. All ranks of the old one call each, unless it says otherwise.

use std::sync::Arc;

use mpi_base::Result;
use mpi_chapters::construct::hardware::Locality;

use crate::call::{RustCall, without_unwinding};
use crate::communicator::{Communicator, Untyped};
use crate::group::Group;
use crate::info::Info;
use crate::rank::rank_argument;
use crate::request::flight::{Fate, Flight};
use crate::request::pending::Pending;

/// What the ranks that [`Communicator::split_by`] puts together have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hardware<'a> {
    /// A host, so they can share memory.
    #[doc(alias = "MPI_COMM_TYPE_SHARED")]
    Host,
    /// The piece of hardware of a kind that they are bound within: `Package`, `NUMANode`, `L3Cache`, `Core` and so on.
    #[doc(alias = "MPI_COMM_TYPE_HW_GUIDED")]
    Named(&'a str),
    /// The largest piece of hardware that not all ranks share.
    #[doc(alias = "MPI_COMM_TYPE_HW_UNGUIDED")]
    Next,
}

/// # New communicators
impl<'job> Communicator<'job> {
    #[track_caller]
    pub(crate) fn construct(&self, name: &'static str, make: impl FnOnce() -> Result<Arc<Untyped>>) -> Result<Self> {
        self.collectively(name, || without_unwinding(make)).map(Self::new)
    }

    #[track_caller]
    pub(crate) fn construct_some(
        &self,
        name: &'static str,
        make: impl FnOnce() -> Result<Option<Arc<Untyped>>>,
    ) -> Result<Option<Self>> {
        Ok(self.collectively(name, || without_unwinding(make))?.map(Self::new))
    }

    /// A communicator of the same ranks, whose messages never meet this one's. All ranks call it.
    #[doc(alias = "MPI_Comm_dup")]
    #[track_caller]
    pub fn duplicate(&self) -> Result<Self> {
        self.duplicate_with(&Info::default())
    }

    /// The same, with hints.
    #[doc(alias = "MPI_Comm_dup_with_info")]
    #[track_caller]
    pub fn duplicate_with(&self, hints: &Info) -> Result<Self> {
        self.construct("duplicate", || self.inner.duplicate(&hints.untyped()))
    }

    /// Starts a [`duplicate_with`](Self::duplicate_with).
    #[doc(alias = "MPI_Comm_idup", alias = "MPI_Comm_idup_with_info")]
    #[track_caller]
    pub fn start_duplicate(&self, hints: &Info) -> Result<Pending<'job, Self>> {
        let (copy, request) = self.collectively("start_duplicate", || self.inner.start_duplicate(&hints.untyped()))?;
        let flight = Flight::new(request, Fate::Collective, RustCall::here("start_duplicate"));
        Ok(Pending::new(flight, |outcome| outcome.into_result().map(|_| Self::new(copy))))
    }

    /// The communicator of the ranks that give the same colour, in the order of their keys. All ranks call it, and
    /// those that give no colour get `None`.
    #[doc(alias = "MPI_Comm_split")]
    #[track_caller]
    pub fn split(&self, color: impl Into<Option<i32>>, key: i32) -> Result<Option<Self>> {
        let color = color.into();
        self.construct_some("split", || self.inner.split(color, key))
    }

    /// The communicator of the ranks that share some hardware, in the order of their keys. All ranks call it, and those
    /// that are within no one piece of it get `None`.
    #[doc(alias = "MPI_Comm_split_type")]
    #[track_caller]
    pub fn split_by(&self, hardware: Hardware<'_>, key: i32) -> Result<Option<Self>> {
        let (locality, hints) = match hardware {
            Hardware::Host => (Locality::Shared, Info::new()),
            Hardware::Named(kind) => (Locality::Guided, Info::from_iter([("mpi_hw_resource_type", kind)])),
            Hardware::Next => (Locality::Unguided, Info::new()),
        };
        self.construct_some("split_by", || self.inner.split_by(Some(locality), key, &mut hints.untyped()))
    }

    /// The communicator of a group of its ranks. All ranks call it, and those outside the group get `None`.
    #[doc(alias = "MPI_Comm_create")]
    #[track_caller]
    pub fn create(&self, group: &Group) -> Result<Option<Self>> {
        self.construct_some("create", || self.inner.create(&group.0))
    }

    /// The same, which only the members of the group call. The tag tells it from other such calls.
    #[doc(alias = "MPI_Comm_create_group")]
    #[track_caller]
    pub fn create_among(&self, group: &Group, tag: i32) -> Result<Option<Self>> {
        self.construct_some("create_among", || self.inner.create_among(&group.0, tag))
    }

    /// The intercommunicator of this group and another. The ranks of both call it. This group's `leader` reaches that of
    /// the other as rank `other` of `bridge`.
    #[doc(alias = "MPI_Intercomm_create")]
    #[track_caller]
    pub fn join(&self, leader: usize, bridge: &Communicator<'_>, other: usize, tag: i32) -> Result<Self> {
        self.construct("join", || {
            self.inner.join(rank_argument(leader)?, || Ok(&*bridge.inner), rank_argument(other)?, tag)
        })
    }

    /// One communicator of both groups of an intercommunicator, in which the group that is `high` comes last.
    #[doc(alias = "MPI_Intercomm_merge")]
    #[track_caller]
    pub fn merge(&self, high: bool) -> Result<Self> {
        self.construct("merge", || self.inner.merge(high))
    }
}
