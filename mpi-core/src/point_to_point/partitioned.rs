//! One message whose parts go as soon as each is ready.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::mem::take;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpi_base::{Result, ensure, error};
use mpi_chapters::point_to_point::partitioned::Partitions;
use mpi_engine::Request;

use super::tag_of;
use crate::call::{RustCall, call, resume, without_unwinding};
use crate::communicator::Communicator;
use crate::data::lend::{Staging, sink};
use crate::data::message::Message;
use crate::data::sealed::Readable;
use crate::rank::{Neighbor, rank_argument};
use crate::request::flight::{Fate, Flight};
use crate::request::persistent::Plan;
use crate::status::Expected;

/// What the two sides have in common.
struct Side<'job, T: Message> {
    plan: Plan,
    partitions: Arc<Partitions>,
    items: Vec<T>,
    count: usize,
    /// While there is one, the operation may use all of the items.
    active: Option<Flight>,
    job: PhantomData<&'job ()>,
}

impl<T: Message> Side<'_, T> {
    fn new(items: Vec<T>, count: usize, plan: impl FnOnce() -> Result<Request>) -> Result<Self> {
        let len = items.len();
        let is_even = (1..=i32::MAX as usize).contains(&count) && len.is_multiple_of(count);
        ensure!(is_even, Count, "{len} items cannot be cut into {count} equal partitions");
        let plan = Plan(plan()?);
        Ok(Self { partitions: Partitions::of(plan.0)?, plan, items, count, active: None, job: PhantomData })
    }

    fn start(&mut self, call: RustCall) -> Result<()> {
        ensure!(self.active.is_none(), Request, "the last round has not ended");
        self.active = Some(Flight::new(self.plan.0.start_owned()?, Fate::Local, call));
        Ok(())
    }

    /// The items of a partition, which need not be free.
    fn part(&mut self, index: usize) -> *mut [T] {
        let len = self.items.len() / self.count;
        std::ptr::slice_from_raw_parts_mut(self.items.as_mut_ptr().wrapping_add(index * len), len)
    }
}

impl<T: Message> Drop for Side<'_, T> {
    fn drop(&mut self) {
        // A round that is left may never end, so it does not count among the bytes that a thread waits for.
        // The partitions own the messages that are under way, and dropping those would wait for the other rank.
        let used = || (0, (self.partitions.clone(), take(&mut self.items)));
        if let Some(flight) = &mut self.active {
            flight.abandon(used);
        }
    }
}

/// A send of a vector in equal partitions, which threads fill and send by themselves.
///
/// ```
/// let world = mpi_core::world()?;
/// let mut receive = world.plan_partitioned_receive(vec![0_usize; 6], 1, world.rank(), 0)?;
/// let mut send = world.plan_partitioned_send(vec![0; 6], 3, world.rank(), 0)?;
/// receive.start()?;
/// send.round(|partitions| {
///     std::thread::scope(|threads| {
///         for (index, mut partition) in partitions.into_iter().enumerate() {
///             threads.spawn(move || {
///                 partition.fill(index);
///                 partition.ready()
///             });
///         }
///     })
/// })?;
/// assert_eq!(receive.wait()?, [0, 0, 1, 1, 2, 2]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
pub struct PartitionedSend<'job, T: Message>(Side<'job, T>);

/// One part of a [`PartitionedSend`], to fill and then to make [`ready`](Self::ready).
///
/// ```compile_fail,E0521
/// let mut send = mpi_core::world()?.plan_partitioned_send(vec![0; 6], 3, 0, 0)?;
/// let mut kept = Vec::new();
/// send.round(|partitions| kept.extend(partitions))?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[must_use = "the round fails unless each partition is made ready"]
pub struct Partition<'round, T> {
    /// Not a reference, since the operation reads it while `ready` still has the partition.
    items: *mut [T],
    index: usize,
    partitions: &'round Arc<Partitions>,
    readied: &'round AtomicUsize,
}

// SAFETY: it stands for a `&mut [T]`.
unsafe impl<T: Send> Send for Partition<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Partition<'_, T> {}

impl<T> Partition<'_, T> {
    /// Sends it. A failure shows at the end of the round.
    #[doc(alias = "MPI_Pready")]
    pub fn ready(self) {
        Self::ready_all([self]);
    }

    /// Sends several; neighbours that follow each other go as one message.
    #[doc(alias = "MPI_Pready_range", alias = "MPI_Pready_list")]
    pub fn ready_all(all: impl IntoIterator<Item = Self>) {
        let all: Vec<_> = all.into_iter().map(|it| (it.index, it.partitions, it.readied)).collect();
        for run in all.chunk_by(|last, next| last.0 + 1 == next.0 && Arc::ptr_eq(last.1, next.1)) {
            let (first, partitions, readied) = run[0];
            if without_unwinding(|| partitions.ready(first as i32, (first + run.len() - 1) as i32)).is_ok() {
                readied.fetch_add(run.len(), Relaxed);
            }
        }
    }
}

impl<T> Deref for Partition<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the round's partitions lie apart, and the operation reads each only once it has been given up.
        unsafe { &*self.items }
    }
}

impl<T> DerefMut for Partition<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { &mut *self.items }
    }
}

impl<T: Message> PartitionedSend<'_, T> {
    /// Sends the vector once: `fill` gets all partitions, and makes each ready. It then waits until they have gone.
    /// If one is left out, that is an error, and there is no further round.
    #[track_caller]
    pub fn round<R>(&mut self, fill: impl FnOnce(Vec<Partition<'_, T>>) -> R) -> Result<R> {
        let (side, readied, here) = (&mut self.0, AtomicUsize::new(0), RustCall::here("round"));
        resume(here, || side.start(here))?;
        let parts: Vec<_> = (0..side.count).map(|index| side.part(index)).collect();
        let lend = |(index, items)| Partition { items, index, partitions: &side.partitions, readied: &readied };
        let value = fill(parts.into_iter().enumerate().map(lend).collect());
        resume(here, || {
            let left = side.count - readied.into_inner();
            ensure!(left == 0, Request, "{left} of the {} partitions have not been made ready", side.count);
            side.active.take().map_or(Ok(()), |mut flight| flight.finish().into_result().map(drop))
        })?;
        Ok(value)
    }
}

/// The receive of a [`PartitionedSend`], which may cut the same items differently.
///
/// The next round overwrites what the last has lent:
///
/// ```compile_fail,E0499
/// let mut receive = mpi_core::world()?.plan_partitioned_receive(vec![0; 6], 3, 0, 0)?;
/// let items = receive.wait()?;
/// receive.start()?;
/// println!("{items:?}");
/// # Ok::<(), mpi_core::Error>(())
/// ```
pub struct PartitionedReceive<'job, T: Message> {
    side: Side<'job, T>,
    staging: Staging,
    /// Whether this round's data has come home.
    is_settled: bool,
}

impl<T: Message> PartitionedReceive<'_, T> {
    /// Starts a round.
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        let here = RustCall::here("start");
        self.is_settled = false;
        resume(here, || self.side.start(here))
    }

    /// Makes progress, and gives a partition if it has come. One of a type that is checked comes only with the rest.
    #[doc(alias = "MPI_Parrived")]
    #[track_caller]
    pub fn arrived(&mut self, index: usize) -> Result<Option<&[T]>> {
        let side = &mut self.side;
        let has_come = call("arrived", || {
            ensure!(index < side.count, Arg, "there is no partition {index} in a request with {}", side.count);
            let flight =
                side.active.as_ref().ok_or_else(|| error!(Request, "no round is under way; start one first"))?;
            let has_come = if T::LAYOUT.takes_any_bits {
                without_unwinding(|| side.partitions.has_arrived(index as i32))?
            } else {
                flight.is_complete()
            };
            if let Some(status) = side.partitions.counterpart().filter(|_| has_come && !self.is_settled) {
                let (sent, room) = (Expected::of::<T>().admit(status)?.count, side.items.len());
                ensure!(sent == room, Truncate, "the send has {sent} items, but the receive {room}");
                self.staging.settle()?;
                self.is_settled = true;
            }
            Ok(has_come)
        })?;
        // SAFETY: the operation is through with this part until the next round, which needs `self` back.
        Ok(has_come.then(|| unsafe { &*side.part(index) }))
    }

    /// Waits until the round has ended, and gives all the items.
    #[track_caller]
    pub fn wait(&mut self) -> Result<&[T]> {
        call("wait", || {
            let mut flight =
                self.side.active.take().ok_or_else(|| error!(Request, "no round is under way; start one first"))?;
            Expected::of::<T>().conclude(flight.finish())?;
            self.staging.settle()
        })?;
        Ok(&self.side.items)
    }
}

impl<'job> Communicator<'job> {
    /// Plans a send of a vector in so many partitions.
    #[doc(alias = "MPI_Psend_init")]
    #[track_caller]
    pub fn plan_partitioned_send<T: Message>(
        &self,
        data: Vec<T>,
        partitions: usize,
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<PartitionedSend<'job, T>> {
        let destination = destination.into();
        call("plan_partitioned_send", || {
            // SAFETY: the result owns the vector, never resizes it, and lends only partitions that are not ready.
            let (bytes, rank) = (unsafe { data.bytes() }?, destination.argument()?);
            Side::new(data, partitions, || self.inner.plan_partitioned_send(bytes, partitions, rank, tag_of::<T>(tag)))
                .map(PartitionedSend)
        })
    }

    /// Plans the receive of such a send, into a vector of the same length.
    #[doc(alias = "MPI_Precv_init")]
    #[track_caller]
    pub fn plan_partitioned_receive<T: Message>(
        &self,
        mut buffer: Vec<T>,
        partitions: usize,
        source: usize,
        tag: i32,
    ) -> Result<PartitionedReceive<'job, T>> {
        call("plan_partitioned_receive", || {
            // SAFETY: the result owns the vector, never resizes it, and lends only partitions that have come.
            let ((bytes, staging), source) = (unsafe { sink(&mut buffer) }?, rank_argument(source)?);
            let side =
                Side::new(buffer, partitions, || self.inner.plan_partitioned_receive(bytes, partitions, source, tag))?;
            Ok(PartitionedReceive { side, staging, is_settled: false })
        })
    }
}

impl<T: Message> fmt::Debug for PartitionedSend<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PartitionedSend").field("partitions", &self.0.count).finish_non_exhaustive()
    }
}

impl<T: Message> fmt::Debug for PartitionedReceive<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PartitionedReceive").field("partitions", &self.side.count).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Partition<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Partition").field(&self.index).finish()
    }
}
