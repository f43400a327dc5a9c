//! Operations that are planned once, and started many times.

use std::fmt;
use std::marker::PhantomData;
use std::mem::take;
use std::task::Poll;

use mpi_base::{Result, ensure};
use mpi_engine::{Outcome, Request};

use super::flight::{Fate, Flight};
use crate::call::{RustCall, call, resume};
use crate::data::lend::Staging;
use crate::data::message::Message;
use crate::status::{Expected, Status};

/// The vectors that an operation owns.
pub(crate) struct Vectors<T> {
    /// It only reads this.
    pub data: Vec<T>,
    pub result: Vec<T>,
    pub staging: Staging,
}

impl<T: Message> Vectors<T> {
    pub fn reading(data: Vec<T>) -> Self {
        Self { data, result: Vec::new(), staging: Staging::default() }
    }

    /// A closure that calls this owns all of the vectors, where one that named a field would own just that.
    pub fn into_result(self) -> Vec<T> {
        self.result
    }

    /// The one that the program has given.
    pub fn into_given(self, is_in_place: bool) -> Vec<T> {
        if is_in_place { self.result } else { self.data }
    }

    pub fn bytes(&self) -> usize {
        (self.data.capacity() + self.result.capacity()) * size_of::<T>()
    }
}

/// A persistent request of the engine's, which holds pointers to some vectors. Those must outlast its uses.
pub(crate) struct Plan(pub Request);

impl Drop for Plan {
    fn drop(&mut self) {
        // It fails only for a request that is not live.
        _ = self.0.free();
    }
}

/// A send, a receive or a collective that has been planned, with the vectors that it uses. Each
/// [`start`](Self::start) and [`wait`](Self::wait) does it once more.
///
/// ```
/// use mpi_core::Reduction;
///
/// let world = mpi_core::world()?;
/// let mut sum = world.plan_all_reduce(vec![0], Reduction::Sum)?;
/// for step in 0..3 {
///     sum.data_mut()?[0] = step;
///     sum.start()?;
///     sum.wait()?;
///     assert_eq!(sum.result()?, [step * world.size()]);
/// }
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// No loan of a vector lasts into the next use:
///
/// ```compile_fail,E0502
/// let mut receive = mpi_core::world()?.plan_receive(vec![0], 0, 0)?;
/// let last = receive.result()?;
/// receive.start()?;
/// println!("{last:?}");
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// Dropping one that is active does what dropping a [`Request`](crate::Request) or a [`Pending`](crate::Pending) does.
pub struct Persistent<'job, T: Message> {
    plan: Plan,
    vectors: Vectors<T>,
    fate: Fate,
    active: Option<Flight>,
    /// What a use that receives no message reports.
    status: Option<Status>,
    /// Whether what it sends lies in the place of its result.
    is_in_place: bool,
    job: PhantomData<&'job ()>,
}

impl<T: Message> Persistent<'_, T> {
    pub(crate) fn new(
        plan: Request,
        vectors: Vectors<T>,
        fate: Fate,
        status: Option<Status>,
        is_in_place: bool,
    ) -> Self {
        Self { plan: Plan(plan), vectors, fate, active: None, status, is_in_place, job: PhantomData }
    }

    fn require_inactive(&self) -> Result<()> {
        ensure!(self.active.is_none(), Request, "the request is active; wait for it first");
        Ok(())
    }

    /// What the next use sends. It fails while one is active.
    #[track_caller]
    pub fn data_mut(&mut self) -> Result<&mut [T]> {
        call("data_mut", || self.require_inactive())?;
        Ok(if self.is_in_place { &mut self.vectors.result } else { &mut self.vectors.data })
    }

    /// What the last use has received. It fails while one is active.
    #[track_caller]
    pub fn result(&self) -> Result<&[T]> {
        call("result", || self.require_inactive()).map(|()| &self.vectors.result[..])
    }

    /// Starts a use. All ranks start a collective, in any order among their other calls.
    #[doc(alias = "MPI_Start")]
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        let here = RustCall::here("start");
        resume(here, || {
            self.require_inactive()?;
            self.vectors.staging.refresh();
            self.active = Some(Flight::new(self.plan.0.start_owned()?, self.fate, here));
            Ok(())
        })
    }

    /// Starts a use of each, up to the first that fails.
    #[doc(alias = "MPI_Startall")]
    #[track_caller]
    pub fn start_all(all: &mut [Self]) -> Result<()> {
        call("start_all", || all.iter_mut().try_for_each(Self::start))
    }

    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        self.active.as_ref().is_none_or(Flight::is_complete)
    }

    fn finish(&mut self) -> Result<Status> {
        let outcome = self.active.take().map(|mut flight| flight.finish());
        let outcome: Outcome =
            outcome.ok_or_else(|| mpi_base::error!(Request, "the request is not active; start it first"))?;
        let status = match self.status {
            Some(status) => outcome.into_result().map(|_| status),
            None => Expected::of::<T>().conclude(outcome),
        }?;
        self.vectors.staging.settle().map(|()| status)
    }

    /// Waits for the use that is active. The status of any but a receive has this rank, and the length of its vector.
    #[track_caller]
    pub fn wait(&mut self) -> Result<Status> {
        call("wait", || self.finish())
    }

    /// The same, as a future. If that is dropped, the use stays active.
    #[track_caller]
    pub fn completion(&mut self) -> impl Future<Output = Result<Status>> + Send {
        let here = RustCall::here("completion");
        std::future::poll_fn(move |context| {
            std::task::ready!(self.active.as_mut().map_or(Poll::Ready(()), |flight| flight.poll(context)));
            Poll::Ready(resume(here, || self.finish()))
        })
    }
}

impl<T: Message> Drop for Persistent<'_, T> {
    fn drop(&mut self) {
        let Self { active: Some(flight), vectors: Vectors { data, result, staging }, .. } = self else { return };
        flight.abandon(|| {
            let vectors = Vectors { data: take(data), result: take(result), staging: take(staging) };
            (vectors.bytes(), vectors)
        });
    }
}

impl<T: Message> fmt::Debug for Persistent<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Persistent").field("is_active", &self.active.is_some()).finish_non_exhaustive()
    }
}
