//! An operation that gives a value when it is complete.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use mpi_base::Result;
use mpi_engine::{Outcome, OwnedRequest};

use super::flight::{Fate, Flight};
use super::{Wait, sealed, spent};
use crate::call::{RustCall, call, resume};

type Closure = Box<dyn Any + Send + Sync>;

/// A collective, or another operation that is no single message, while it is under way. It is a future.
///
/// It owns its buffers. Dropping it never waits: the operation goes on during later calls, since other ranks may need
/// that.
#[doc(alias = "MPI_Request_free")]
#[must_use = "the operation goes on, but its result is lost"]
pub struct Pending<'job, O> {
    flight: Flight,
    /// A closure, which owns the memory that the operation uses. Without its type it can outlive `O`.
    closure: Option<Closure>,
    call_closure: fn(Closure, Outcome) -> Option<Result<O>>,
    job: PhantomData<&'job ()>,
}

impl<O> Pending<'_, O> {
    pub(crate) fn new<F: FnOnce(Outcome) -> Result<O> + Send + Sync + 'static>(flight: Flight, conclude: F) -> Self {
        let call_closure = |closure: Closure, outcome| Some(closure.downcast::<F>().ok()?(outcome));
        Self { flight, closure: Some(Box::new(conclude)), call_closure, job: PhantomData }
    }

    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    pub fn is_complete(&self) -> bool {
        self.flight.is_complete()
    }

    fn finish(&mut self) -> Result<O> {
        let outcome = self.flight.finish();
        let result = self.closure.take().and_then(|closure| (self.call_closure)(closure, outcome));
        result.ok_or_else(spent)?
    }

    /// Waits for the operation, and gives its result. An error [has its buffer](crate::Error::take_buffer).
    #[track_caller]
    pub fn wait(mut self) -> Result<O> {
        call("wait", || self.finish())
    }
}

impl Pending<'_, ()> {
    /// One that borrows no memory.
    pub(crate) fn plain(request: OwnedRequest, fate: Fate, call: RustCall) -> Self {
        Self::new(Flight::new(request, fate, call), |outcome| outcome.into_result().map(drop))
    }
}

impl<O> Future for Pending<'_, O> {
    type Output = Result<O>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<O>> {
        ready!(self.flight.poll(context));
        Poll::Ready(resume(self.flight.call, || self.finish()))
    }
}

impl<O> sealed::InFlight for Pending<'_, O> {
    fn flight(&self) -> &Flight {
        &self.flight
    }
}

impl<O> Wait for Pending<'_, O> {
    type Output = O;

    fn wait(self) -> Result<O> {
        Self::wait(self)
    }
}

impl<O> Drop for Pending<'_, O> {
    fn drop(&mut self) {
        self.flight.abandon(|| (0, self.closure.take()));
    }
}

impl<O> fmt::Debug for Pending<'_, O> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Pending").field(&self.flight.call.name).finish()
    }
}
