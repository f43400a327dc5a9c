//! Contexts, sends, receives and probes: what a communicator asks of its engine.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use mpi_base::{Reporter, Result};
use mpi_memory::{Buffer, Contiguous};

use super::polling::Tested;
use super::{Engine, Inner};
use crate::matching::Envelope;
use crate::protocol::Protocol;
use crate::protocol::context::Lease;
use crate::protocol::receive::Arrival;
use crate::protocol::server::Server;
use crate::protocol::state::{Awaited, State};
use crate::protocol::target::{Landing, Target};
use crate::request::{OwnedRequest, Request};
use crate::route::Destination;
use crate::status::{Outcome, Status};

impl Engine {
    /// A context id for a new communicator, whose requests raise their errors on `reporter`.
    pub fn lease(&self, reporter: Arc<Reporter>) -> Lease {
        self.with(|engine| engine.protocol.lease(reporter))
    }

    /// Starts a send. A `synchronous` one completes only once it is matched.
    #[inline(always)]
    pub fn send(&self, to: Destination, data: &Buffer, synchronous: bool) -> Result<OwnedRequest> {
        self.operate(
            #[inline(always)]
            |engine| engine.protocol.send(&mut engine.transport, to, data, synchronous).map(OwnedRequest),
        )
    }

    /// Starts a synchronous send for a blocking call, which never cancels it.
    pub fn send_synchronous(&self, to: Destination, data: &Buffer) -> Result<OwnedRequest> {
        let now = || self.operate(|engine| engine.protocol.send_synchronous_now(&mut engine.transport, to, data));
        match (to.envelope.checksum == 0).then(now).flatten() {
            Some(request) => Ok(OwnedRequest(request)),
            None => self.send(to, data, true),
        }
    }

    /// Starts a send after which the data may change at once: unless that can go now, a copy does. So it needs no owner.
    pub fn send_copy(&self, to: Destination, data: &Buffer) -> Result<Request> {
        if self.operate(|engine| engine.protocol.send_now(&mut engine.transport, to, data)) {
            return Ok(Request::COMPLETE);
        }
        self.send(to, &data.duplicate()?, false).map(OwnedRequest::release)
    }

    /// Sends some bytes to another process, if they can go whole and now.
    #[inline]
    pub fn send_bytes_now(&self, to: Destination, bytes: &[u8]) -> bool {
        self.operate(|engine| engine.protocol.send_bytes_now(&mut engine.transport, to, bytes))
    }

    /// Starts a receive.
    #[inline(always)]
    pub fn receive(&self, pattern: Envelope, target: Target) -> Result<OwnedRequest> {
        self.operate(
            #[inline(always)]
            |engine| engine.protocol.receive(&mut engine.transport, pattern, target).map(OwnedRequest),
        )
    }

    /// Has a message with no data come, as if from the rank that its envelope names.
    pub fn deliver_empty(&self, envelope: Envelope) {
        self.with(|engine| {
            engine.protocol.deliver_empty(envelope);
            engine.wake_threads();
        });
    }

    /// Has a server, or none, stand in for the task that waits for the messages of a context.
    pub fn set_server(&self, context: u32, server: Option<Box<dyn Server>>) {
        drop(self.with(|engine| engine.protocol.replace_server(context, server)));
    }

    /// The status of the oldest message that a pattern accepts.
    pub fn peek_message(&self, pattern: Envelope) -> Option<Status> {
        self.with(|engine| {
            engine.protocol.requests.awaited = Awaited::Message(pattern);
            engine.protocol.peek_arrival(pattern)
        })
    }

    /// Takes that message out of the queue. A report names the pattern if the caller `waits` for one.
    pub fn take_message(&self, pattern: Envelope, waits: bool) -> Option<(Envelope, Arrival)> {
        self.with(|engine| {
            if waits {
                engine.protocol.requests.awaited = Awaited::Message(pattern);
            }
            engine.protocol.take_arrival(pattern)
        })
    }

    /// Starts the receive of a message that has been taken.
    pub fn receive_message(&self, envelope: Envelope, arrival: Arrival, buffer: Buffer) -> Result<OwnedRequest> {
        self.with(|engine| engine.protocol.receive_arrival(&mut engine.transport, envelope, arrival, buffer))
            .map(OwnedRequest)
    }

    /// The fast path of a send, for a message that can go whole and now. With `None` nothing has happened.
    #[inline(always)]
    pub fn send_at_once(&self, to: Destination, data: Contiguous) -> Option<()> {
        #[inline(never)]
        fn send_now(engine: &mut Inner, to: Destination, data: Contiguous) -> Option<()> {
            engine.protocol.send_now(&mut engine.transport, to, &data.into()).then_some(())
        }
        self.fast_path(
            #[inline(always)]
            |engine| engine.protocol.send_fast(&mut engine.transport, to, data).or_else(|| send_now(engine, to, data)),
        )
    }

    /// That of a blocking receive, for a message that comes first and soon. It polls for one part in `parts` of the
    /// time that a wait may spin.
    #[inline(always)]
    pub fn receive_fast(&self, pattern: Envelope, landing: &impl Landing, parts: u32) -> Option<Status> {
        self.fast_wait(
            #[inline(always)]
            |engine, polls| engine.protocol.catch(&mut engine.transport, pattern, landing, polls.div_ceil(parts)),
        )
    }

    /// That of a probe. A `blocking` one waits for a message that comes soon.
    #[inline]
    pub fn probe_fast(&self, pattern: Envelope, blocking: bool) -> Option<Tested<Status>> {
        self.look_for_arrival(blocking, |protocol| protocol.peek_arrival(pattern))
    }

    /// The same for one that takes the message out of the queue.
    #[inline]
    pub fn take_fast(&self, pattern: Envelope, blocking: bool) -> Option<Tested<(Envelope, Arrival)>> {
        self.look_for_arrival(blocking, |protocol| protocol.take_arrival(pattern))
    }

    #[inline(always)]
    fn look_for_arrival<T>(&self, blocking: bool, find: impl Fn(&mut Protocol) -> Option<T>) -> Option<Tested<T>> {
        let find = |protocol: &mut Protocol| find(protocol).map_or(Continue(()), |found| Break(Some(found)));
        if !blocking {
            return self.fast_test(find);
        }
        self.fast_wait(|engine, polls| engine.protocol.find_fast(&mut engine.transport, polls, find)).map(Tested::Found)
    }

    /// That of a send-receive whose receive would get its own message of `len` bytes. The caller copies those.
    #[inline]
    pub fn match_own(&self, to: Destination, pattern: Envelope, len: usize) -> Option<Status> {
        self.fast_path(|engine| engine.protocol.would_match_own(to, pattern).then(|| to.envelope.status(len)))
    }

    /// That of a request that has succeeded already.
    #[inline(always)]
    pub fn succeed_fast(&self, status: Status) -> Option<OwnedRequest> {
        let done = |_| State::Done(Outcome { status, error: None });
        self.fast_path(|engine| engine.protocol.requests.insert_with(done).map(OwnedRequest))
    }

    /// That of starting a receive whose message has not been seen yet.
    #[inline(always)]
    pub fn post_fast(&self, pattern: Envelope, buffer: Contiguous) -> Option<OwnedRequest> {
        self.fast_path(
            #[inline(always)]
            |engine| engine.protocol.post_fast(pattern, buffer).map(OwnedRequest),
        )
    }
}
