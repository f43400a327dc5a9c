//! Sends, receives and probes on a communicator.

pub(crate) mod buffered;
pub(crate) mod partitioned;
pub(crate) mod probe;
mod shortcut;

use std::sync::Arc;

use buffered::BufferPool;

use crate::buffer::Buffer;
use crate::communicator::Communicator;
use crate::engine::{self, task};
use crate::matching::{ANY_SOURCE, ANY_TAG, Envelope};
use crate::protocol::context::Plane;
use crate::protocol::send::Destination;
use crate::protocol::target::Target;
use crate::request::{Outcome, Request, Status};
use crate::{Error, Result, ensure, error};

/// `MPI_PROC_NULL`.
pub const PROC_NULL: i32 = -3;
/// The largest tag.
pub const MAX_TAG: i32 = i32::MAX;

/// The outcome of receiving from `PROC_NULL`.
const FROM_NOBODY: Outcome = Outcome { status: Status { source: PROC_NULL, ..Status::EMPTY }, error: None };

/// When a send completes. A ready send is a standard one.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// When its buffer may be used again.
    Standard,
    /// When it has been matched, too.
    Synchronous,
    /// At once, if the attached buffer has room.
    Buffered,
}

/// The send of a send-receive: what, to which rank, and with which tag.
pub type Outbound<'a> = (&'a Buffer, i32, i32);
/// The receive of a send-receive: into what, from which rank, and with which tag.
pub type Inbound<'a> = (&'a Buffer, i32, i32);

#[inline(always)]
pub(crate) fn send_to(to: Destination, data: &Buffer, synchronous: bool) -> Result<Request> {
    engine::with(
        #[inline(always)]
        |engine| engine.protocol.send(&mut engine.transport, to, data, synchronous),
    )
}

#[inline(always)]
pub(crate) fn post(pattern: Envelope, target: Target) -> Result<Request> {
    engine::with(
        #[inline(always)]
        |engine| engine.protocol.receive(&mut engine.transport, pattern, target),
    )
}

#[inline(always)]
fn receive(pattern: Option<Envelope>, buffer: &Buffer) -> Outcome {
    let Some(pattern) = pattern else { return FROM_NOBODY };
    shortcut::catch(pattern, buffer, 1)
        .map_or_else(|| post_and_wait(pattern, buffer), |status| Outcome { status, error: None })
}

#[inline(never)]
fn post_and_wait(pattern: Envelope, buffer: &Buffer) -> Outcome {
    post(pattern, buffer.clone().into()).map_or_else(|error| Err(error).into(), Request::finish)
}

#[inline(always)]
fn start_receive(pattern: Option<Envelope>, buffer: Buffer) -> Result<Request> {
    match pattern {
        Some(pattern) => post(pattern, buffer.into()),
        None => Request::finished(FROM_NOBODY),
    }
}

impl Communicator {
    #[cold]
    fn no_such_rank(&self, name: &str, rank: i32) -> Error {
        let whose = if self.is_inter() { "the remote group" } else { "the communicator" };
        error!(Rank, "{name} is {rank}, but {whose} has ranks 0 to {}", self.peer_count() - 1)
    }

    /// The buffer of its buffered sends.
    fn pool(&self) -> &BufferPool {
        let mut nearer = [&self.buffer].into_iter().chain(self.group().session.as_deref());
        nearer.find(|pool| pool.is_attached()).unwrap_or(BufferPool::of_process())
    }

    /// Where a send goes; nowhere for `PROC_NULL`.
    #[inline(always)]
    pub(crate) fn destination(&self, rank: i32, tag: i32) -> Result<Option<Destination>> {
        ensure!(tag >= 0, Tag, "tag is {tag}, but that of a send must be at least 0");
        let route = &self.routes()?.across;
        if (rank as usize) < route.size() {
            return Ok(Some(route.to(rank as usize, Plane::PointToPoint, self.rank(), tag)));
        }
        if rank == PROC_NULL { Ok(None) } else { Err(self.no_such_rank("dest", rank)) }
    }

    /// What a receive matches; nothing for `PROC_NULL`.
    #[inline(always)]
    pub(crate) fn pattern(&self, source: i32, tag: i32) -> Result<Option<Envelope>> {
        ensure!(tag >= 0 || tag == ANY_TAG, Tag, "tag is {tag}, but must be MPI_ANY_TAG or at least 0");
        if (source as usize) < self.peer_count() || source == ANY_SOURCE {
            return Ok(Some(Envelope { context: self.context(Plane::PointToPoint), source, tag }));
        }
        if source == PROC_NULL { Ok(None) } else { Err(self.no_such_rank("source", source)) }
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(&self, mode: SendMode, data: &Buffer, rank: i32, tag: i32) -> Result<Request> {
        match self.destination(rank, tag)? {
            None => Ok(Request::COMPLETE),
            Some(to) if mode == SendMode::Buffered => self.pool().send(to, data).map(|()| Request::COMPLETE),
            Some(to) => send_to(to, data, mode == SendMode::Synchronous),
        }
    }

    /// Sends a message.
    #[inline(always)]
    pub fn send(&self, mode: SendMode, data: &Buffer, rank: i32, tag: i32) -> Result<()> {
        match self.start_send(mode, data, rank, tag)? {
            Request::COMPLETE => Ok(()),
            request => request.finish().into_result().map(drop),
        }
    }

    /// Makes a persistent send.
    pub fn plan_send(self: &Arc<Self>, mode: SendMode, data: Buffer, rank: i32, tag: i32) -> Result<Request> {
        self.destination(rank, tag)?;
        let comm = self.clone();
        Request::persistent(move || comm.start_send(mode, &data, rank, tag).map_err(|error| comm.blame(error)))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn start_receive(&self, buffer: Buffer, source: i32, tag: i32) -> Result<Request> {
        start_receive(self.pattern(source, tag)?, buffer)
    }

    /// Receives a message.
    #[inline(always)]
    pub fn receive(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Outcome> {
        Ok(receive(self.pattern(source, tag)?, buffer))
    }

    /// Makes a persistent receive.
    pub fn plan_receive(self: &Arc<Self>, buffer: Buffer, source: i32, tag: i32) -> Result<Request> {
        self.pattern(source, tag)?;
        let comm = self.clone();
        Request::persistent(move || comm.start_receive(buffer.clone(), source, tag).map_err(|error| comm.blame(error)))
    }

    /// Starts the send of a send-receive, if the receive is in order too. With one buffer for both, it sends a copy.
    #[inline(always)]
    fn begin_both(&self, send: Outbound<'_>, receive: Inbound<'_>) -> Result<(Request, Option<Envelope>)> {
        let pattern = self.pattern(receive.1, receive.2)?;
        let Some(to) = self.destination(send.1, send.2)? else { return Ok((Request::COMPLETE, pattern)) };
        let sending = if !std::ptr::eq(send.0, receive.0) || pattern.is_none() {
            send_to(to, send.0, false)?
        } else if engine::with(|engine| engine.protocol.send_now(&mut engine.transport, to, send.0)) {
            Request::COMPLETE
        } else {
            send_to(to, &send.0.duplicate()?, false)?
        };
        Ok((sending, pattern))
    }

    /// Sends and receives at the same time. Both may name the very same buffer.
    #[inline]
    pub fn send_receive(&self, send: Outbound<'_>, inbound: Inbound<'_>) -> Result<Outcome> {
        let (sending, pattern) = self.begin_both(send, inbound)?;
        let received = receive(pattern, inbound.0);
        if sending != Request::COMPLETE {
            sending.finish();
        }
        Ok(received)
    }

    /// Starts a [`send_receive`](Self::send_receive).
    pub fn start_send_receive(&self, send: Outbound<'_>, inbound: Inbound<'_>) -> Result<Request> {
        let (sending, pattern) = self.begin_both(send, inbound)?;
        let receiving = start_receive(pattern, inbound.0.clone())?;
        if sending == Request::COMPLETE {
            return Ok(receiving);
        }
        task::spawn(async move {
            task::finish(sending).await;
            task::finish(receiving).await
        })
    }

    /// Marks an error as this communicator's, for a call that names only a request.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.with_origin(Some(self.reporter.clone()))
    }

    /// The outcome of a request on this communicator that receives no message.
    pub(crate) fn ending(&self, result: Result<()>) -> Outcome {
        result.map_err(|error| self.blame(error)).into()
    }
}
