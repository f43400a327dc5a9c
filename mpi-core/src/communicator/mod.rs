//! What a communicator is. The modules after this one add their calls to it.

mod attribute;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use attribute::Attributes;
use mpi_base::{Result, ensure, report};
use mpi_chapters::binding::confine_abort;
pub(crate) use mpi_chapters::communicator::Communicator as Untyped;

use crate::call::{RustCall, call, resume, without_unwinding};
use crate::group::{Group, Similarity};
use crate::info::Info;

/// Ranks that can exchange messages. A clone is the same communicator, which is freed with the last.
/// A message that comes after that is discarded, unless this rank has freed 64 more communicators by then.
///
/// Any thread may send and receive at any time. All ranks must call its collectives in one order, so one that begins
/// while another thread is in one fails; give each thread a [`duplicate`](Self::duplicate).
///
/// It cannot outlive the [`run`](crate::run) that it comes from:
///
/// ```compile_fail
/// mpi_core::run(|world| world.duplicate()).unwrap().barrier();
/// ```
#[doc(alias = "MPI_Comm", alias = "MPI_Comm_free")]
#[derive(Clone)]
pub struct Communicator<'job> {
    pub(crate) inner: Arc<Untyped>,
    shared: Arc<Shared>,
    job: PhantomData<&'job ()>,
}

// No call leaves one half changed when it unwinds.
impl std::panic::UnwindSafe for Communicator<'_> {}
impl std::panic::RefUnwindSafe for Communicator<'_> {}

/// A communicator that lasts as long as the process, as that of [`world`](crate::world) does.
pub type World = Communicator<'static>;

#[derive(Default)]
struct Shared {
    /// The core counts the collectives of a communicator, and takes their turns in shared memory, with no lock.
    is_in_collective: AtomicBool,
    attributes: Attributes,
}

impl Communicator<'_> {
    /// There must be no other for the same untyped one, but by cloning.
    pub(crate) fn new(inner: Arc<Untyped>) -> Self {
        Self { inner, shared: Arc::default(), job: PhantomData }
    }

    /// Does the work of a call that all ranks make, or that starts such work.
    #[track_caller]
    #[inline(always)]
    pub(crate) fn collectively<T>(&self, name: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        resume(
            RustCall::here(name),
            #[inline(always)]
            || self.exclusively(work),
        )
    }

    /// Does some work while no collective is being called on it.
    #[inline(always)]
    pub(crate) fn exclusively<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        ensure!(
            !self.shared.is_in_collective.swap(true, Acquire),
            Comm,
            "another collective is being called on this communicator; give each thread a duplicate"
        );
        scopeguard::defer!(self.shared.is_in_collective.store(false, Release));
        work()
    }

    /// The rank of this process, from 0.
    #[doc(alias = "MPI_Comm_rank")]
    #[inline]
    pub fn rank(&self) -> usize {
        self.inner.rank()
    }

    /// The number of ranks; on an intercommunicator, those of this process's group.
    #[doc(alias = "MPI_Comm_size")]
    #[inline]
    pub fn size(&self) -> usize {
        self.inner.size()
    }

    /// Those ranks.
    #[doc(alias = "MPI_Comm_group")]
    pub fn group(&self) -> Group {
        Group(self.inner.group().clone())
    }

    /// The number of ranks in the other group, if it is an intercommunicator. Its calls then name those.
    #[doc(alias = "MPI_Comm_remote_size", alias = "MPI_Comm_test_inter")]
    pub fn remote_size(&self) -> Option<usize> {
        self.inner.is_inter().then(|| self.inner.peer_count())
    }

    /// The other group, if it is an intercommunicator.
    #[doc(alias = "MPI_Comm_remote_group")]
    pub fn remote_group(&self) -> Option<Group> {
        self.inner.remote_group().ok().cloned().map(Group)
    }

    /// How it relates to another.
    #[doc(alias = "MPI_Comm_compare")]
    pub fn compare(&self, other: &Communicator<'_>) -> Similarity {
        Similarity::of(self.inner.compare(&other.inner))
    }

    /// Its name, which is empty until one is set.
    #[doc(alias = "MPI_Comm_get_name")]
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.inner.name.lock()).into_owned()
    }

    /// Names it, on this rank.
    #[doc(alias = "MPI_Comm_set_name")]
    pub fn set_name(&self, name: &str) {
        mpi_base::rename(&self.inner.name, name.as_bytes());
    }

    /// The hints in use.
    #[doc(alias = "MPI_Comm_get_info")]
    pub fn hints(&self) -> Info {
        Info::of(&self.inner.hints())
    }

    /// Takes on the hints that it knows among these. All ranks call it.
    #[doc(alias = "MPI_Comm_set_info")]
    pub fn set_hints(&self, hints: &Info) {
        self.inner.set_hints(&hints.untyped());
    }

    /// Ends the whole job with this exit status; or just its own ranks, if the job [outlives](Self::tolerates_faults) them.
    #[doc(alias = "MPI_Abort")]
    #[track_caller]
    pub fn abort(&self, code: i32) -> ! {
        let (rank, line) = (report::whereabouts(), RustCall::here("abort").place());
        without_unwinding(|| confine_abort(self.inner.members(), code));
        report::abort(
            code,
            &format!("the job was aborted on {rank} with error code {code}.\n      It was called from {line}."),
        )
    }

    /// Waits until the messages of all its ranks have arrived. The jobs that it joins can then end apart. All ranks
    /// call it, each with the last clone.
    #[doc(alias = "MPI_Comm_disconnect")]
    #[track_caller]
    pub fn disconnect(self) -> Result<()> {
        call("disconnect", || {
            ensure!(Arc::strong_count(&self.shared) == 1, Comm, "the communicator is predefined, or has a clone");
            self.inner.disconnect()
        })
    }
}

impl fmt::Debug for Communicator<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Communicator").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
