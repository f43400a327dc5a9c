//! Sends and receives that own their buffers.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;
use std::mem::take;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use mpi_base::{Error, Result};
use mpi_engine::OwnedRequest;
use mpi_memory::Buffer;

use super::{SendMode, start_receive, start_send, tag_of};
use crate::call::{RustCall, call, resume};
use crate::communicator::Communicator;
use crate::data::Data;
use crate::data::lend::{Staging, copy_of, sink};
use crate::data::message::Message;
use crate::data::sealed::Readable;
use crate::rank::{Neighbor, Source, pattern};
use crate::request::flight::{Fate, Flight};
use crate::request::persistent::{Persistent, Vectors};
use crate::request::{Wait, dropped, sealed, spent};
use crate::status::{Expected, Status};

/// A send or a receive that is under way, and that owns its buffer until [`wait`](Self::wait) gives it back. It is a
/// future too, under any executor.
///
/// Dropping it never waits, so `?` is safe beside it. A receive is then cancelled, unless its message has begun to come.
/// A send goes on during later calls, unless a panic has dropped it. Once a thread's dropped requests hold 64 MiB, it
/// waits for them before it starts another send.
///
/// ```
/// mpi_core::run(|world| {
///     let (next, previous) = ((world.rank() + 1) % world.size(), (world.rank() + world.size() - 1) % world.size());
///     let receiving = world.start_receive(vec![0; 3], previous, 0)?;
///     let sending = world.start_send(vec![world.rank(); 3], next, 0)?;
///     assert_eq!(receiving.wait()?.0, [previous; 3]);
///     sending.wait().map(drop)
/// })?;
/// # Ok::<(), mpi_core::Error>(())
/// ```
///
/// ```compile_fail,E0382
/// let data = vec![1, 2, 3];
/// let sending = mpi_core::world()?.start_send(data, 0, 0)?;
/// println!("{data:?}");
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[doc(alias = "MPI_Request")]
#[must_use = "dropping a request cancels a receive, and leaves a send to later calls"]
pub struct Request<'job, T: Message> {
    flight: Flight,
    /// Until it has been given back.
    buffer: Option<Vec<T>>,
    staging: Staging,
    /// That of a send is known from the start.
    status: Option<Status>,
    job: PhantomData<&'job ()>,
}

// Its operation goes on, or has ended, whatever unwinds.
impl<T: Message> std::panic::UnwindSafe for Request<'_, T> {}
impl<T: Message> std::panic::RefUnwindSafe for Request<'_, T> {}

impl<T: Message> Request<'_, T> {
    /// Starts an operation that writes to a vector.
    #[inline(always)]
    pub(super) fn receiving(
        call: RustCall,
        mut buffer: Vec<T>,
        start: impl FnOnce(Buffer) -> Result<OwnedRequest>,
    ) -> Result<Self> {
        resume(call, || {
            dropped::reap();
            // SAFETY: the request owns the vector and lends it to nobody. Dropped or forgotten, it frees no memory in use.
            match unsafe { sink(&mut buffer) }.and_then(|(bytes, staging)| Ok((start(bytes)?, staging))) {
                Ok((request, staging)) => {
                    let flight = Flight::new(request, Fate::Receive, call);
                    Ok(Self { flight, buffer: Some(buffer), staging, status: None, job: PhantomData })
                }
                Err(error) => Err(error.with_buffer(buffer)),
            }
        })
    }

    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    #[doc(alias = "MPI_Test", alias = "MPI_Request_get_status")]
    pub fn is_complete(&self) -> bool {
        self.flight.is_complete()
    }

    #[inline]
    fn conclude(&mut self, outcome: mpi_engine::Outcome) -> Result<(Vec<T>, Status)> {
        let buffer = self.buffer.take().ok_or_else(spent)?;
        let status = match self.status {
            Some(status) => outcome.into_result().map(|_| status),
            None => Expected::of::<T>().conclude(outcome),
        };
        let staging = take(&mut self.staging);
        match status.and_then(|status| staging.settle().map(|()| status)) {
            Ok(status) => Ok((buffer, status)),
            Err(error) => Err(Error::with_buffer(error, buffer)),
        }
    }

    #[inline]
    fn finish(&mut self) -> Result<(Vec<T>, Status)> {
        let outcome = self.flight.finish();
        self.conclude(outcome)
    }

    /// Waits for the operation, and gives back the buffer, with the status of the message. An error
    /// [has the buffer](crate::Error::take_buffer) too.
    #[doc(alias = "MPI_Wait")]
    #[track_caller]
    pub fn wait(mut self) -> Result<(Vec<T>, Status)> {
        call("wait", || self.finish())
    }

    /// Cancels the operation, and gives back the buffer. With a status it was too late, and the operation is complete.
    #[doc(alias = "MPI_Cancel", alias = "MPI_Test_cancelled")]
    #[track_caller]
    pub fn cancel(mut self) -> Result<(Vec<T>, Option<Status>)> {
        call("cancel", || {
            self.flight.cancel();
            match self.flight.finish() {
                outcome if outcome.status.cancelled => Ok((self.buffer.take().ok_or_else(spent)?, None)),
                outcome => self.conclude(outcome).map(|(buffer, status)| (buffer, Some(status))),
            }
        })
    }
}

// No operation points into the request itself.
impl<T: Message> Unpin for Request<'_, T> {}

impl<T: Message> Future for Request<'_, T> {
    type Output = Result<(Vec<T>, Status)>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(self.flight.poll(context));
        Poll::Ready(resume(self.flight.call, || self.finish()))
    }
}

impl<T: Message> sealed::InFlight for Request<'_, T> {
    fn flight(&self) -> &Flight {
        &self.flight
    }
}

impl<T: Message> Wait for Request<'_, T> {
    type Output = (Vec<T>, Status);

    fn wait(self) -> Result<(Vec<T>, Status)> {
        Self::wait(self)
    }
}

impl<T: Message> Drop for Request<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.flight.abandon(|| (self.buffer.as_ref().map_or(0, Vec::capacity) * size_of::<T>(), self.buffer.take()));
    }
}

impl<T: Message> fmt::Debug for Request<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Request").field(&self.flight.call.name).finish()
    }
}

impl<'job> Communicator<'job> {
    /// Starts a send.
    #[doc(alias = "MPI_Isend")]
    #[track_caller]
    #[inline]
    pub fn start_send<T: Message>(
        &self,
        data: Vec<T>,
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<Request<'job, T>> {
        self.start_send_with(SendMode::Standard, data, destination, tag)
    }

    /// Starts a send in any mode.
    #[doc(alias = "MPI_Issend", alias = "MPI_Ibsend", alias = "MPI_Irsend")]
    #[track_caller]
    #[inline]
    pub fn start_send_with<T: Message>(
        &self,
        mode: SendMode,
        data: Vec<T>,
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<Request<'job, T>> {
        let (destination, here) = (destination.into(), RustCall::here("start_send"));
        resume(here, || {
            dropped::make_room();
            // SAFETY: the request owns the vector and lends it to nobody. Dropped or forgotten, it frees no memory in use.
            let bytes = unsafe { data.bytes() };
            match bytes
                .and_then(|bytes| start_send(&self.inner, mode, &bytes, destination.argument()?, tag_of::<T>(tag)))
            {
                Ok(request) => {
                    let (flight, staging) = (Flight::new(request, Fate::Send, here), Staging::default());
                    let status = Some(Status { source: self.rank(), tag, count: data.len() });
                    Ok(Request { flight, buffer: Some(data), staging, status, job: PhantomData })
                }
                Err(error) => Err(error.with_buffer(data)),
            }
        })
    }

    /// Starts a receive into the start of `buffer`, whose length stays as it is.
    #[doc(alias = "MPI_Irecv")]
    #[track_caller]
    #[inline]
    pub fn start_receive<T: Message>(
        &self,
        buffer: Vec<T>,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Request<'job, T>> {
        let (source, tag) = (source.into(), tag.into());
        Request::receiving(RustCall::here("start_receive"), buffer, |bytes| {
            start_receive(&self.inner, bytes, pattern(source, tag)?)
        })
    }

    /// Starts a [`send_receive`](Self::send_receive). It sends a copy, so `data` is free at once.
    #[doc(alias = "MPI_Isendrecv")]
    #[track_caller]
    pub fn start_send_receive<T: Message>(
        &self,
        data: &(impl Data<Item = T> + ?Sized),
        destination: impl Into<Neighbor>,
        buffer: Vec<T>,
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Request<'job, T>> {
        let (to, from) = (destination.into(), source.into());
        Request::receiving(RustCall::here("start_send_receive"), buffer, |bytes| {
            self.start_both::<T>(copy_of(data)?, to, bytes, from, tag)
        })
    }

    /// Starts a [`send_receive_in_place`](Self::send_receive_in_place).
    #[doc(alias = "MPI_Isendrecv_replace")]
    #[track_caller]
    pub fn start_send_receive_in_place<T: Message>(
        &self,
        buffer: Vec<T>,
        destination: impl Into<Neighbor>,
        source: impl Into<Source>,
        tag: i32,
    ) -> Result<Request<'job, T>> {
        let (to, from, here) = (destination.into(), source.into(), RustCall::here("start_send_receive_in_place"));
        Request::receiving(here, buffer, |bytes| self.start_both::<T>(bytes.duplicate()?, to, bytes, from, tag))
    }

    /// Gives the receive, which can then be cancelled as any other. The send owns its copy, and goes on by itself.
    fn start_both<T: Message>(
        &self,
        copy: Buffer,
        to: Neighbor,
        buffer: Buffer,
        from: Source,
        tag: i32,
    ) -> Result<OwnedRequest> {
        let from = pattern(from, Some(tag))?;
        // No message must go for a call that fails.
        self.inner.probe(from.0, from.1, false)?;
        let sending = start_send(&self.inner, SendMode::Standard, &copy, to.argument()?, tag_of::<T>(tag))?;
        // The program has not dropped it, so no later send may wait for its bytes.
        Flight::new(sending, Fate::Local, RustCall::here("start_send_receive")).abandon(|| (0, ()));
        start_receive(&self.inner, buffer, from)
    }

    /// Plans a send of a vector.
    #[doc(alias = "MPI_Send_init", alias = "MPI_Ssend_init", alias = "MPI_Bsend_init", alias = "MPI_Rsend_init")]
    #[track_caller]
    pub fn plan_send<T: Message>(
        &self,
        mode: SendMode,
        data: Vec<T>,
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<Persistent<'job, T>> {
        let destination = destination.into();
        call("plan_send", || {
            // SAFETY: the result owns the vector, never resizes it, and lends it only while no use is active.
            let bytes = unsafe { data.bytes() }?;
            let plan = self.inner.plan_send(mode.untyped(), bytes, destination.argument()?, tag_of::<T>(tag))?;
            let status = Some(Status { source: self.rank(), tag, count: data.len() });
            Ok(Persistent::new(plan, Vectors::reading(data), Fate::Send, status, false))
        })
    }

    /// Plans a receive into the start of a vector.
    #[doc(alias = "MPI_Recv_init")]
    #[track_caller]
    pub fn plan_receive<T: Message>(
        &self,
        mut buffer: Vec<T>,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Persistent<'job, T>> {
        let (source, tag) = (source.into(), tag.into());
        call("plan_receive", || {
            // SAFETY: the result owns the vector, never resizes it, and lends it only while no use is active.
            let ((bytes, staging), (source, tag)) = (unsafe { sink(&mut buffer) }?, pattern(source, tag)?);
            let vectors = Vectors { data: Vec::new(), result: buffer, staging };
            Ok(Persistent::new(self.inner.plan_receive(bytes, source, tag)?, vectors, Fate::Receive, None, false))
        })
    }
}
