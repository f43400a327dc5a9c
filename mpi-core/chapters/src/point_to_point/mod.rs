//! Sends, receives and probes on a communicator.

pub mod buffered;
mod fast_path;
pub mod partitioned;
pub mod probe;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use mpi_base::{Error, PROC_NULL, Result, ensure, error};
use mpi_engine::{
    ANY_SOURCE, ANY_TAG, ContextOffset, Destination, Engine, Envelope, Outcome, OwnedRequest, Request, Status, task,
};
use mpi_memory::Buffer;

use crate::communicator::{Communicator, NO_ANY_TAG};

/// The largest tag.
pub const MAX_TAG: i32 = i32::MAX;

/// A standard send of more bytes than this always waits for its receive.
pub(crate) const EAGER_LIMIT: usize = mpi_fabric::transport::shm::EAGER_LIMIT;

/// The outcome of receiving from `PROC_NULL`.
const FROM_NOBODY: Outcome = Outcome { status: Status { source: PROC_NULL, ..Status::EMPTY }, error: None };

/// When a send completes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SendMode {
    /// When its buffer may be used again.
    Standard,
    /// The same. Only the checker asks whether its receive has been posted.
    Ready,
    /// When it has been matched, too.
    Synchronous,
    /// At once, if the attached buffer has room.
    Buffered,
}

/// The tag of a send, and the checksum that goes with its message. A number converts to one with no checksum.
#[derive(Clone, Copy)]
pub struct SendTag {
    /// The tag.
    pub tag: i32,
    /// As in [`Envelope`].
    pub checksum: u32,
}

impl From<i32> for SendTag {
    #[inline(always)]
    fn from(tag: i32) -> Self {
        Self { tag, checksum: 0 }
    }
}

/// The send of a send-receive: what, to which rank, and with which tag.
pub type Outbound<'a, Tag = i32> = (&'a Buffer, i32, Tag);
/// The receive of a send-receive: into what, from which rank, and with which tag.
pub type Inbound<'a> = (&'a Buffer, i32, i32);

impl Communicator {
    #[cold]
    fn no_such_rank(&self, name: &str, rank: i32) -> Error {
        let whose = if self.is_inter() { "the remote group" } else { "the communicator" };
        error!(Rank, "{name} is {rank}, but {whose} has ranks 0 to {}", self.peer_count() - 1)
    }

    #[inline(always)]
    fn receive_matching(&self, pattern: Option<Envelope>, buffer: &Buffer) -> Outcome {
        let Some(pattern) = pattern else { return self.receive_from_nobody() };
        if self.condition().is_sound() && !buffer.is_on_gpu() {
            return self.catch_or_post(self.engine_for(pattern.tag), pattern, buffer);
        }
        self.post_and_wait(Some(pattern), buffer)
    }

    /// Receives into a buffer on the host, while no member has died.
    #[inline(always)]
    fn catch_or_post(&self, engine: &Engine, pattern: Envelope, buffer: &Buffer) -> Outcome {
        match engine.receive_fast(pattern, buffer, 1) {
            Some(status) => Outcome { status, error: None },
            None => self.post_and_wait(Some(pattern), buffer),
        }
    }

    fn receive_from_nobody(&self) -> Outcome {
        if self.condition().is_revoked() { self.ending(Err(self.condition().error())) } else { FROM_NOBODY }
    }

    /// The request of a send that a death or a revocation keeps from starting. Such an error waits for the completion.
    #[cold]
    #[inline(never)]
    fn refused_send(&self, rank: i32, tag: SendTag) -> Result<Option<OwnedRequest>> {
        let error = match self.destination(rank, tag)? {
            Some(to) => self.engine_for(tag.tag).obstacle_to_send(to),
            None => self.receive_from_nobody().error,
        };
        error.map(|error| Request::finished(self.engine_for(tag.tag), Err(error).into())).transpose()
    }

    #[inline(never)]
    fn post_and_wait(&self, pattern: Option<Envelope>, buffer: &Buffer) -> Outcome {
        let tag = pattern.map_or(0, |pattern| pattern.tag);
        let mut request = match self.post(pattern, tag, buffer.clone()) {
            Ok(request) => request,
            Err(error) => return Err(error).into(),
        };
        // The fast path brings the buffer into the cache as it polls.
        request.finish_fast().map_or_else(|| request.finish(), |status| Outcome { status, error: None })
    }

    /// Starts a receive on the engine for its `tag`. So does one from `PROC_NULL`, since it may be a persistent one's.
    #[inline(always)]
    fn post(&self, pattern: Option<Envelope>, tag: i32, buffer: Buffer) -> Result<OwnedRequest> {
        let engine = self.engine_for(tag);
        // A rank whose messages have always come already makes no round of progress.
        engine.deliver_events();
        match pattern {
            Some(pattern) => engine.receive(pattern, buffer.into()),
            None => Request::finished(engine, self.receive_from_nobody()),
        }
    }

    /// Where a send goes; nowhere for `PROC_NULL`.
    #[inline(always)]
    pub(crate) fn destination(&self, rank: i32, tag: impl Into<SendTag>) -> Result<Option<Destination>> {
        let SendTag { tag, checksum } = tag.into();
        ensure!(tag >= 0, Tag, "tag is {tag}, but that of a send must be at least 0");
        let across = &self.routes()?.across;
        let route = self.track(tag).map_or(across, |track| &track.route);
        if (rank as usize) < route.size() {
            return Ok(Some(
                route.to(rank as usize, ContextOffset::PointToPoint, self.rank(), tag).with_checksum(checksum),
            ));
        }
        if rank == PROC_NULL { Ok(None) } else { Err(self.no_such_rank("dest", rank)) }
    }

    /// What a receive matches; nothing for `PROC_NULL`.
    #[inline(always)]
    pub(crate) fn pattern(&self, source: i32, tag: i32) -> Result<Option<Envelope>> {
        ensure!(tag >= 0 || tag == ANY_TAG, Tag, "tag is {tag}, but must be MPI_ANY_TAG or at least 0");
        if (source as usize) < self.peer_count() || source == ANY_SOURCE {
            let track = self.track(tag);
            ensure!(
                tag >= 0 || track.is_none(),
                Tag,
                "tag is MPI_ANY_TAG, but the communicator was made with the hint {NO_ANY_TAG}; leave that out"
            );
            let id = track.map_or(&self.lease, |track| &track.lease).id();
            return Ok(Some(Envelope::new(ContextOffset::PointToPoint.of(id), source, tag)));
        }
        if source == PROC_NULL { Ok(None) } else { Err(self.no_such_rank("source", source)) }
    }

    /// Starts a send.
    #[inline(always)]
    pub fn start_send(
        &self,
        mode: SendMode,
        data: &Buffer,
        rank: i32,
        tag: impl Into<SendTag>,
    ) -> Result<OwnedRequest> {
        let tag = tag.into();
        if !self.condition().is_sound()
            && let Some(refused) = self.refused_send(rank, tag)?
        {
            return Ok(refused);
        }
        match self.destination(rank, tag)? {
            None => Ok(OwnedRequest::COMPLETE),
            Some(to) if mode == SendMode::Buffered => {
                self.send_buffered(to, data, None).map(|()| OwnedRequest::COMPLETE)
            }
            Some(to) => self.engine_for(tag.tag).send(to, data, mode == SendMode::Synchronous),
        }
    }

    /// Sends a message.
    #[inline(always)]
    pub fn send(&self, mode: SendMode, data: &Buffer, rank: i32, tag: impl Into<SendTag>) -> Result<()> {
        let mut request = match mode {
            SendMode::Synchronous if self.condition().is_sound() => match self.destination(rank, tag)? {
                Some(to) => self.engine_for(to.envelope.tag).send_synchronous(to, data)?,
                None => OwnedRequest::COMPLETE,
            },
            _ => self.start_send(mode, data, rank, tag)?,
        };
        // The fast path stops at the answer, so a message behind that is not copied as unexpected.
        if request.has_ended() || request.finish_fast().is_some() {
            Ok(())
        } else {
            request.finish().into_result().map(drop)
        }
    }

    /// Makes a persistent send.
    pub fn plan_send(
        self: &Arc<Self>,
        mode: SendMode,
        data: Buffer,
        rank: i32,
        tag: impl Into<SendTag>,
    ) -> Result<Request> {
        let tag = tag.into();
        self.destination(rank, tag)?;
        self.plan_with(tag.tag, move |comm| comm.start_send(mode, &data.clone().fallible(), rank, tag))
    }

    /// Makes a persistent request, each use of which is the send or the receive with a `tag` that `start` starts.
    pub(crate) fn plan_with(
        self: &Arc<Self>,
        tag: i32,
        start: impl Fn(&Self) -> Result<OwnedRequest> + Send + Sync + 'static,
    ) -> Result<Request> {
        let comm = self.clone();
        Request::persistent(self.engine_for(tag), Arc::new(move || start(&comm).map_err(|error| comm.blame(error))))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn start_receive(&self, buffer: Buffer, source: i32, tag: i32) -> Result<OwnedRequest> {
        self.post(self.pattern(source, tag)?, tag, buffer)
    }

    /// Receives a message.
    #[inline(always)]
    pub fn receive(&self, buffer: &Buffer, source: i32, tag: i32) -> Result<Outcome> {
        Ok(self.receive_matching(self.pattern(source, tag)?, buffer))
    }

    /// Makes a persistent receive.
    pub fn plan_receive(self: &Arc<Self>, buffer: Buffer, source: i32, tag: i32) -> Result<Request> {
        self.pattern(source, tag)?;
        self.plan_with(tag, move |comm| comm.start_receive(buffer.clone().fallible(), source, tag))
    }

    /// Starts the send of a send-receive, if the receive is in order too. With one buffer for both, it sends a copy.
    #[inline(always)]
    fn begin_both(
        &self,
        send: Outbound<'_, impl Into<SendTag>>,
        receive: Inbound<'_>,
    ) -> Result<(OwnedRequest, Option<Envelope>)> {
        let pattern = self.pattern(receive.1, receive.2)?;
        let tag = send.2.into();
        if !self.condition().is_sound()
            && let Some(refused) = self.refused_send(send.1, tag)?
        {
            return Ok((refused, pattern));
        }
        let Some(to) = self.destination(send.1, tag)? else { return Ok((OwnedRequest::COMPLETE, pattern)) };
        let engine = self.engine_for(tag.tag);
        let sending = if send.0.as_contiguous().and_then(|data| engine.send_at_once(to, data)).is_some() {
            OwnedRequest::COMPLETE
        } else if !std::ptr::eq(send.0, receive.0) || pattern.is_none() {
            engine.send(to, send.0, false)?
        } else {
            engine.send_copy(to, send.0)?.into()
        };
        Ok((sending, pattern))
    }

    /// Sends and receives at the same time. Both may name the very same buffer.
    #[inline]
    pub fn send_receive(&self, send: Outbound<'_, impl Into<SendTag>>, inbound: Inbound<'_>) -> Result<Outcome> {
        if send.1 == self.rank() as i32 && !std::ptr::eq(send.0, inbound.0) {
            return self.receive_and_send((send.0, send.1, send.2.into()), inbound);
        }
        let (sending, pattern) = self.begin_both(send, inbound)?;
        if sending.has_ended() {
            return Ok(self.receive_matching(pattern, inbound.0));
        }
        // The other message is likely to be a long one too, of which the fast path makes nothing.
        Ok(after_send(self.post_and_wait(pattern, inbound.0), sending.finish()))
    }

    /// The same with the receive posted first, so that a message to oneself is copied once.
    #[inline(never)]
    fn receive_and_send(&self, (data, rank, tag): Outbound<'_, SendTag>, inbound: Inbound<'_>) -> Result<Outcome> {
        let (to, pattern, buffer) = (self.destination(rank, tag)?, self.pattern(inbound.1, inbound.2)?, inbound.0);
        let is_plain = data.len() <= buffer.len() && !data.is_on_gpu() && !buffer.is_on_gpu();
        if let Some((to, pattern)) = to.zip(pattern).filter(|_| is_plain && self.condition().is_sound())
            && let Some(status) = self.engine_for(tag.tag).match_own(to, pattern, data.len())
        {
            data.copy_to(buffer);
            return Ok(Outcome { status, error: None });
        }
        let receiving = self.post(pattern, inbound.2, buffer.clone())?;
        let sending = self.start_send(SendMode::Standard, data, rank, tag)?;
        let received = receiving.finish();
        Ok(if sending.has_ended() { received } else { after_send(received, sending.finish()) })
    }

    /// Starts a [`send_receive`](Self::send_receive).
    pub fn start_send_receive(
        &self,
        send: Outbound<'_, impl Into<SendTag>>,
        inbound: Inbound<'_>,
    ) -> Result<OwnedRequest> {
        let (sending, pattern) = self.begin_both(send, inbound)?;
        let receiving = self.post(pattern, inbound.2, inbound.0.clone())?;
        if sending.has_ended() {
            return Ok(receiving);
        }
        task::spawn(self.engine_for(inbound.2), async move {
            let sent = sending.await;
            after_send(receiving.await, sent)
        })
    }
}

/// The outcome of a send-receive.
#[inline]
fn after_send(received: Outcome, sent: Outcome) -> Outcome {
    Outcome { status: received.status, error: received.error.or(sent.error) }
}
