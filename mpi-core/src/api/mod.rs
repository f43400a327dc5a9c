//! The safe, typed API.

pub(crate) mod cartesian;
pub(crate) mod collective;
mod dropped;
pub(crate) mod element;
pub(crate) mod file;
pub(crate) mod rank;
pub(crate) mod request;
pub(crate) mod scope;
pub(crate) mod window;

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use element::{Element, lend};
use mpi_base::peer::PROC_NULL;
use mpi_base::{ensure, report};
use mpi_chapters::point_to_point::SendMode;
use mpi_chapters::runtime::ThreadLevel;
use mpi_chapters::{communicator, life};
use mpi_engine::Outcome;
use rank::{Neighbor, Source, rank_argument};

use crate::{Error, Result};

/// As the tag of a receive: any tag.
pub const ANY_TAG: Option<i32> = None;

/// Starts MPI, calls `program` with the communicator of all ranks, and ends MPI. A process can do this once.
///
/// If `program` fails or panics, this returns without waiting for the other ranks, which may be waiting for this one.
/// `mpiexec` then ends them all when this process exits.
#[doc(alias = "MPI_Init", alias = "MPI_Finalize")]
pub fn run<T, E: From<Error>>(program: impl FnOnce(&Communicator<'_>) -> Result<T, E>) -> Result<T, E> {
    let value = program(&Communicator::new(life::initialize(ThreadLevel::Multiple)?.comm_world.clone()))?;
    dropped::finish_collectives();
    life::finalize()?;
    Ok(value)
}

/// What a receive got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The sender's rank. After a receive [from nobody](Self::is_from_nobody) it is `usize::MAX`, which is no rank.
    pub source: usize,
    /// The message's tag.
    pub tag: i32,
    /// The number of elements.
    pub count: usize,
}

impl Status {
    /// Whether the source was [`Neighbor::Nobody`], so that no elements have come.
    pub fn is_from_nobody(&self) -> bool {
        self.source == usize::MAX
    }

    fn of<T>(outcome: Outcome) -> Result<Self> {
        let mpi_engine::Status { source, tag, bytes, .. } = outcome.into_result()?;
        let size = size_of::<T>();
        ensure!(
            bytes.is_multiple_of(size),
            Type,
            "the {bytes} bytes from rank {source} are no whole elements of {size}"
        );
        Ok(Self { source: if source == PROC_NULL { usize::MAX } else { source as usize }, tag, count: bytes / size })
    }
}

/// A group of ranks that can exchange messages. It is freed when it is dropped.
///
/// One thread uses it at a time, since all ranks must call its collectives in one order. To communicate from another
/// thread, move a [`duplicate`](Self::duplicate) there.
///
/// ```compile_fail,E0277
/// mpi_core::run(|world| std::thread::scope(|threads| threads.spawn(|| world.barrier()).join().unwrap())).unwrap();
/// ```
#[doc(alias = "MPI_Comm")]
pub struct Communicator<'job> {
    inner: Arc<communicator::Communicator>,
    job: PhantomData<(&'job (), Cell<()>)>,
}

fn pattern(source: impl Into<Source>, tag: impl Into<Option<i32>>) -> Result<(i32, i32)> {
    let tag = tag.into();
    ensure!(tag.is_none_or(|tag| tag >= 0), Tag, "a tag must be at least 0, or ANY_TAG");
    Ok((source.into().argument()?, tag.unwrap_or(mpi_engine::ANY_TAG)))
}

/// Stands for the slice that a call does not have.
const fn nothing() -> &'static mut [u8] {
    &mut []
}

impl Communicator<'_> {
    fn new(inner: Arc<communicator::Communicator>) -> Self {
        Self { inner, job: PhantomData }
    }

    /// The rank of this process, from 0.
    #[doc(alias = "MPI_Comm_rank")]
    pub fn rank(&self) -> usize {
        self.inner.rank()
    }

    /// The number of ranks.
    #[doc(alias = "MPI_Comm_size")]
    pub fn size(&self) -> usize {
        self.inner.size()
    }

    /// A communicator of the same ranks, whose messages never meet this one's. All ranks call it.
    #[doc(alias = "MPI_Comm_dup")]
    pub fn duplicate(&self) -> Result<Self> {
        self.inner.duplicate().map(Self::new)
    }

    /// The communicator of the ranks that give the same colour, in the order of their keys. All ranks call it, and
    /// those that give no colour get `None`.
    #[doc(alias = "MPI_Comm_split")]
    pub fn split(&self, color: impl Into<Option<i32>>, key: i32) -> Result<Option<Self>> {
        Ok(self.inner.split(color.into(), key)?.map(Self::new))
    }

    /// Ends the whole job with this exit status.
    #[doc(alias = "MPI_Abort")]
    pub fn abort(&self, code: i32) -> ! {
        report::abort(code, &format!("the job was aborted on {} with error code {code}.", report::whereabouts()))
    }

    /// Sends a message. A long one waits for its receive.
    #[doc(alias = "MPI_Send")]
    pub fn send<T: Element>(&self, data: &[T], destination: impl Into<Neighbor>, tag: i32) -> Result<()> {
        let destination = destination.into().argument()?;
        lend(data, nothing(), |data, _| self.inner.send(SendMode::Standard, &data, destination, tag))
    }

    /// Receives a message into the start of `buffer`. One that is too long is an error.
    #[doc(alias = "MPI_Recv")]
    pub fn receive<T: Element>(
        &self,
        buffer: &mut [T],
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Status> {
        let (source, tag) = pattern(source, tag)?;
        Status::of::<T>(lend(nothing(), buffer, |_, buffer| self.inner.receive(&buffer, source, tag))?)
    }

    /// Receives a message of any length.
    #[doc(alias = "MPI_Mprobe", alias = "MPI_Mrecv")]
    pub fn receive_vec<T: Element>(
        &self,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<(Vec<T>, Status)> {
        let (source, tag) = pattern(source, tag)?;
        let message = self.inner.matched_probe(source, tag, true)?.expect("a blocking probe finds a message");
        let mut data = vec![T::default(); message.status().bytes.div_ceil(size_of::<T>())];
        let outcome = lend(nothing(), &mut data, |_, buffer| message.start_receive(buffer).map(|it| it.finish()))?;
        Ok((data, Status::of::<T>(outcome)?))
    }

    /// Sends to one rank and receives from one at the same time, under one tag, which cannot deadlock in a ring.
    #[doc(alias = "MPI_Sendrecv")]
    pub fn send_receive<T: Element>(
        &self,
        data: &[T],
        destination: impl Into<Neighbor>,
        buffer: &mut [T],
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Status> {
        let (destination, source) = (destination.into().argument()?, source.into().argument()?);
        let both = |data, buffer| self.inner.send_receive((&data, destination, tag), (&buffer, source, tag));
        Status::of::<T>(lend(data, buffer, both)?)
    }
}

impl fmt::Debug for Communicator<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Communicator").field("rank", &self.rank()).field("size", &self.size()).finish()
    }
}
