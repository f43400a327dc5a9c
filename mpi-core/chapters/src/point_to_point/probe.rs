//! Looking at a message before receiving it.

use mpi_base::Result;
use mpi_engine::{Arrival, Engine, Envelope, Outcome, OwnedRequest, Request, Status, Tested, wait};
use mpi_memory::Buffer;

use super::FROM_NOBODY;
use crate::communicator::Communicator;

/// The memory of a longer message goes back to its engine, for the next.
const SHORT: usize = 4096;

/// A message that a matched probe has set aside, or the one that comes from `PROC_NULL`.
pub struct Message(pub(crate) Option<(&'static Engine, Envelope, Arrival)>);

impl Message {
    /// The message from `PROC_NULL`.
    pub const FROM_NOBODY: Self = Self(None);

    /// Whether it is the one from `PROC_NULL`.
    pub fn is_from_nobody(&self) -> bool {
        self.0.is_none()
    }

    /// What receiving it whole would report.
    pub fn status(&self) -> Status {
        self.0.as_ref().map_or(FROM_NOBODY.status, |(_, envelope, arrival)| envelope.status(arrival.len()))
    }

    /// Its bytes, if they have all come.
    pub(crate) fn bytes(&self) -> Option<&[u8]> {
        self.0.as_ref()?.2.bytes()
    }

    /// Receives it into memory of its own. That is whole once the request is complete.
    pub(crate) fn start_receive_anew(self) -> Result<(Buffer, OwnedRequest)> {
        let Some((engine, envelope, arrival)) = self.0 else { return Ok((Buffer::EMPTY, OwnedRequest::COMPLETE)) };
        match arrival.into_buffer() {
            Ok(bytes) => Ok((bytes, OwnedRequest::COMPLETE)),
            Err(arrival) => {
                let bytes = Buffer::scratch(arrival.len())?;
                Self(Some((engine, envelope, arrival))).start_receive(bytes.clone()).map(|request| (bytes, request))
            }
        }
    }

    /// Receives it. A short one that has come whole, and fits a buffer on the host, needs no request.
    pub fn receive(self, buffer: Buffer) -> Result<Outcome> {
        if let Some(bytes) = self.bytes().filter(|bytes| bytes.len() <= buffer.len().min(SHORT) && !buffer.is_on_gpu())
        {
            buffer.write(bytes);
            return Ok(Outcome { status: self.status(), error: None });
        }
        self.start_receive(buffer).map(OwnedRequest::finish)
    }

    /// Starts to receive it.
    pub fn start_receive(self, buffer: Buffer) -> Result<OwnedRequest> {
        let Some((engine, envelope, arrival)) = self.0 else {
            return Request::finished(Engine::nearest(), FROM_NOBODY);
        };
        engine.receive_message(envelope, arrival, buffer)
    }
}

impl Communicator {
    fn set_aside(&self, (envelope, arrival): (Envelope, Arrival)) -> Message {
        Message(Some((self.engine_for(envelope.tag), envelope, arrival)))
    }

    /// Fails if the message is not there, and a death or a revocation may keep it from coming.
    #[inline(always)]
    fn look_for<T>(
        &self,
        pattern: Envelope,
        blocking: bool,
        find_fast: impl FnOnce(&Engine, Envelope, bool) -> Option<Tested<T>>,
        find: impl Fn(&Engine, Envelope) -> Option<T>,
    ) -> Result<Option<T>> {
        let engine = self.engine_for(pattern.tag);
        if self.condition().is_sound()
            && let Some(tested) = find_fast(engine, pattern, blocking)
        {
            return Ok(tested.into());
        }
        let look = || {
            // All that a dead rank has sent is there by the time that its death is known.
            let obstacle = (!self.condition().is_sound()).then(|| engine.obstacle_to_probe(pattern)).flatten();
            find(engine, pattern).map(Ok).or(obstacle.map(Err))
        };
        if blocking { wait::for_message(engine, pattern, look).map(Some) } else { wait::once(engine, look).transpose() }
    }

    /// The status of the message that a receive would get. A `blocking` probe waits for one.
    pub fn probe(&self, source: i32, tag: i32, blocking: bool) -> Result<Option<Status>> {
        let Some(pattern) = self.pattern(source, tag)? else {
            return self.receive_from_nobody().into_result().map(Some);
        };
        self.look_for(pattern, blocking, Engine::probe_fast, Engine::peek_message)
    }

    /// Sets aside a message that has come, and makes no progress.
    pub(crate) fn take_message(&self, source: i32, tag: i32) -> Result<Option<Message>> {
        let take = |pattern| self.engine_for(tag).take_message(pattern, false);
        Ok(self.pattern(source, tag)?.and_then(take).map(|found| self.set_aside(found)))
    }

    /// Sets aside the message that a receive would get. A `blocking` probe waits for one.
    pub fn matched_probe(&self, source: i32, tag: i32, blocking: bool) -> Result<Option<Message>> {
        let Some(pattern) = self.pattern(source, tag)? else {
            return self.receive_from_nobody().into_result().map(|_| Some(Message::FROM_NOBODY));
        };
        let found = self.look_for(pattern, blocking, Engine::take_fast, |engine, it| engine.take_message(it, true))?;
        Ok(found.map(|found| self.set_aside(found)))
    }
}
