//! What a checker asks of an engine: messages with notes, and sends that wait for their receives until they are released.

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{Engine, Inner};
use crate::matching::Envelope;
use crate::protocol::notes::{Expectation, LONGEST_NOTE, NotedMessage};
use crate::protocol::receive::Arrival;
use crate::protocol::state::{Completes, State};
use crate::request::{OwnedRequest, Request};
use crate::route::Destination;

impl Engine {
    /// Starts a send with a note. One that is longer than [`LONGEST_NOTE`] arrives empty.
    pub fn send_noted(
        &self,
        to: Destination,
        data: &Buffer,
        note: &[u8],
        completion: Completes,
    ) -> Result<OwnedRequest> {
        let data = if completion == Completes::OnMatch || data.is_owned() { data.clone() } else { data.duplicate()? };
        let note = if note.len() <= LONGEST_NOTE { note.into() } else { Box::default() };
        self.operate(|engine| engine.protocol.send_noted(&mut engine.transport, to, &data, note, completion))
            .map(OwnedRequest)
    }

    /// As [`send_copy`](Self::send_copy), with a note. It completes on its match.
    pub fn send_noted_copy(&self, to: Destination, data: &Buffer, note: &[u8]) -> Result<Request> {
        self.send_noted(to, &data.duplicate()?, note, Completes::OnMatch).map(OwnedRequest::release)
    }

    /// Starts a receive, or with an `arrival` that of a message which has been taken.
    pub fn receive_expecting(
        &self,
        envelope: Envelope,
        arrival: Option<Arrival>,
        buffer: Buffer,
        expectation: Expectation,
    ) -> Result<OwnedRequest> {
        self.operate(|Inner { protocol, transport, .. }| {
            protocol.expecting(expectation, |protocol| match arrival {
                Some(arrival) => protocol.receive_arrival(transport, envelope, arrival, buffer),
                None => protocol.receive(transport, envelope, buffer.into()),
            })
        })
        .map(OwnedRequest)
    }

    /// The messages with notes that have been matched since the last call.
    pub fn take_matched_notes(&self) -> Vec<NotedMessage> {
        self.with(|engine| engine.protocol.take_matched_notes())
    }

    /// Those that no receive has matched, even if their communicators are gone.
    pub fn take_unmatched_notes(&self) -> Vec<NotedMessage> {
        self.with(|engine| engine.protocol.take_unmatched_notes())
    }
}

impl Request {
    /// Completes a send that [may be released](Completes::OnMatchOrRelease). False if it needs that no longer.
    pub fn release(self) -> bool {
        self.engine().with(|engine| {
            engine.wake_threads();
            engine.protocol.release(self)
        })
    }

    /// Whether a receive has matched a send; `None` if only an answer from the receiver can tell.
    pub fn is_matched(self) -> Option<bool> {
        self.engine().inspect(|protocol| protocol.is_matched(self))
    }

    /// Whether it is a persistent one.
    pub fn is_persistent(self) -> bool {
        self.engine().inspect(|protocol| matches!(protocol.requests.peek(self), Some(State::Persistent { .. })))
    }

    /// The request of a persistent one's present use, if it is active; or else itself.
    pub fn current_use(self) -> Option<Self> {
        self.engine().inspect(|protocol| match protocol.requests.peek(self) {
            Some(State::Persistent { active, .. }) => *active,
            _ => Some(self),
        })
    }
}
