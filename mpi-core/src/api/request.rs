//! Operations that own their buffers.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use mpi_chapters::point_to_point::SendMode;
use mpi_engine::{Ending, Outcome, OwnedRequest};

use super::element::{Element, sink, source, without_unwinding};
use super::{Communicator, Neighbor, Source, Status, dropped, pattern};
use crate::Result;

/// A send or a receive that is under way, and that owns its buffer until [`wait`](Self::wait) gives it back.
///
/// Dropping it never waits, so `?` is safe beside it. A receive is then cancelled, unless its message has begun to come.
/// A send goes on during later calls, unless a panic has dropped it. Once a thread's dropped requests hold 64 MiB, it
/// waits for them before it starts another.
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
#[doc(alias = "MPI_Request")]
#[must_use = "dropping a request cancels a receive, and leaves a send to later calls"]
pub struct Request<'job, T: Element> {
    /// `None` once it has been waited for.
    operation: Option<OwnedRequest>,
    buffer: Vec<T>,
    /// That of a send is known from the start.
    status: Option<Status>,
    job: PhantomData<&'job ()>,
}

impl<T: Element> Request<'_, T> {
    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    #[doc(alias = "MPI_Test")]
    pub fn is_complete(&self) -> bool {
        self.operation.as_ref().is_none_or(|request| !matches!(request.id().test(Ending::Keep), Ok(None)))
    }

    /// Waits for the operation, and gives back the buffer, with the status of the message.
    #[doc(alias = "MPI_Wait")]
    pub fn wait(mut self) -> Result<(Vec<T>, Status)> {
        let outcome = without_unwinding(|| self.operation.take().map_or(Outcome::EMPTY, OwnedRequest::finish));
        let status = match self.status {
            Some(status) => outcome.into_result().map(|_| status),
            None => Status::of::<T>(outcome),
        }?;
        Ok((std::mem::take(&mut self.buffer), status))
    }
}

impl<T: Element> Drop for Request<'_, T> {
    fn drop(&mut self) {
        let Some(mut request) = self.operation.take() else { return };
        without_unwinding(|| {
            if self.status.is_none() || std::thread::panicking() {
                // It fails only for a request that is not live.
                _ = request.id().cancel();
            }
            if request.try_finish().is_none() {
                dropped::keep(request, std::mem::take(&mut self.buffer));
            }
        });
    }
}

impl<'job> Communicator<'job> {
    /// Starts a send.
    #[doc(alias = "MPI_Isend")]
    pub fn start_send<T: Element>(
        &self,
        data: Vec<T>,
        destination: impl Into<Neighbor>,
        tag: i32,
    ) -> Result<Request<'job, T>> {
        let destination = destination.into().argument()?;
        dropped::make_room();
        // SAFETY: the request owns the vector and lends it to nobody. Dropped or forgotten, it frees no memory in use.
        let request = self.inner.start_send(SendMode::Standard, &unsafe { source(&data) }, destination, tag)?;
        let status = Some(Status { source: self.rank(), tag, count: data.len() });
        Ok(Request { operation: Some(request), buffer: data, status, job: PhantomData })
    }

    /// Starts a receive into the start of `buffer`, whose length stays as it is.
    #[doc(alias = "MPI_Irecv")]
    pub fn start_receive<T: Element>(
        &self,
        mut buffer: Vec<T>,
        source: impl Into<Source>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Request<'job, T>> {
        let (source, tag) = pattern(source, tag)?;
        dropped::make_room();
        // SAFETY: the request owns the vector and lends it to nobody. Dropped or forgotten, it frees no memory in use.
        let request = self.inner.start_receive(unsafe { sink(&raw mut buffer[..]) }, source, tag)?;
        Ok(Request { operation: Some(request), buffer, status: None, job: PhantomData })
    }
}
