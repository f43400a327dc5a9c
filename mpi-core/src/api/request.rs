//! Operations that own their buffers.

#![allow(unsafe_code)]

use std::marker::PhantomData;

use super::element::{Element, sink, source};
use super::{Communicator, Status, pattern, rank_argument};
use crate::Result;
use crate::point_to_point::SendMode;
use crate::request::{self, Ending, Outcome};

/// An operation on memory that is borrowed or owned beside it. It is complete before it is dropped.
pub(super) struct InFlight {
    request: Option<request::Request>,
    /// Whether it is to be cancelled if it is dropped.
    pub unwanted: bool,
}

impl InFlight {
    pub fn new(request: request::Request, unwanted: bool) -> Self {
        Self { request: Some(request), unwanted }
    }

    pub fn finish(&mut self) -> Outcome {
        super::element::without_unwinding(|| self.request.take().map_or(Outcome::EMPTY, request::Request::finish))
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(request) = self.request.filter(|_| self.unwanted || std::thread::panicking()) {
            // It fails only for a request that is not live.
            _ = request.cancel();
        }
        self.finish();
    }
}

/// A send or a receive that is under way, and that owns its buffer until [`wait`](Self::wait) gives it back.
///
/// Dropping a send waits for it. Dropping a receive cancels it, or waits for it if its message has begun to come.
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
#[must_use = "dropping a request waits for it or cancels it"]
pub struct Request<'job, T: Element> {
    /// Declared first, so it ends before the buffer is freed.
    operation: InFlight,
    buffer: Vec<T>,
    /// That of a send is known from the start.
    status: Option<Status>,
    job: PhantomData<&'job ()>,
}

impl<T: Element> Request<'_, T> {
    /// Makes progress, and tells whether [`wait`](Self::wait) would return at once.
    #[doc(alias = "MPI_Test")]
    pub fn is_complete(&self) -> bool {
        self.operation.request.is_none_or(|request| !matches!(request.test(Ending::Keep), Ok(None)))
    }

    /// Waits for the operation, and gives back the buffer, with the status of the message.
    #[doc(alias = "MPI_Wait")]
    pub fn wait(mut self) -> Result<(Vec<T>, Status)> {
        let outcome = self.operation.finish();
        let status = match self.status {
            Some(status) => outcome.into_result().map(|_| status),
            None => Status::of::<T>(outcome),
        }?;
        Ok((self.buffer, status))
    }
}

impl<'job> Communicator<'job> {
    /// Starts a send.
    #[doc(alias = "MPI_Isend")]
    pub fn start_send<T: Element>(&self, data: Vec<T>, destination: usize, tag: i32) -> Result<Request<'job, T>> {
        // SAFETY: the request owns the vector and lends it to nobody; if it is forgotten, the memory is never freed.
        let request =
            self.inner.start_send(SendMode::Standard, &unsafe { source(&data) }, rank_argument(destination)?, tag)?;
        let status = Some(Status { source: self.rank(), tag, count: data.len() });
        Ok(Request { operation: InFlight::new(request, false), buffer: data, status, job: PhantomData })
    }

    /// Starts a receive into the start of `buffer`, whose length stays as it is.
    #[doc(alias = "MPI_Irecv")]
    pub fn start_receive<T: Element>(
        &self,
        mut buffer: Vec<T>,
        source: impl Into<Option<usize>>,
        tag: impl Into<Option<i32>>,
    ) -> Result<Request<'job, T>> {
        let (source, tag) = pattern(source, tag)?;
        // SAFETY: the request owns the vector and lends it to nobody; if it is forgotten, the memory is never freed.
        let request = self.inner.start_receive(unsafe { sink(&raw mut buffer[..]) }, source, tag)?;
        Ok(Request { operation: InFlight::new(request, true), buffer, status: None, job: PhantomData })
    }
}
