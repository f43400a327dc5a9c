//! The receiver's side.

use mpi_base::peer::Peer;
use mpi_base::{Error, Result, error};
use mpi_fabric::transport::{Payload, Transport};
use mpi_memory::{Buffer, Contiguous, Warmer};

use super::Protocol;
use super::claim::Stage;
use super::single_copy::Mover;
use super::spares::Spares;
use super::state::{Incoming, State};
use super::target::{Landing, Target};
use super::wire::{Appendix, Packet, Rts};
use crate::events::Happening;
use crate::gate::Reason;
use crate::matching::{ANY_SOURCE, ANY_TAG, Envelope, Recallable};
use crate::request::Request;
use crate::route::{ContextOffset, Destination};
use crate::status::{Outcome, Status};

const INLINE: usize = 40;
/// What an unexpected message costs beside its payload, near enough.
const OVERHEAD: usize = 128;
/// In place of the sender of an RTS: the source tells.
const BY_SOURCE: Peer = Peer::MAX;

/// Fills an empty vector with a payload.
fn copy_of(payload: &impl Payload, mut bytes: Vec<u8>) -> Vec<u8> {
    payload.for_each_piece(|_, piece| bytes.extend_from_slice(piece));
    bytes
}

/// A message that has come, or whose RTS has, before its receive.
pub struct Arrival(Body);

/// Its fields are whole words, so that a copy of it need not wait for the stores that have made it.
#[repr(usize)]
enum Body {
    Inline(usize, [u8; INLINE]),
    /// From the engine's [`Spares`].
    Boxed(Vec<u8>),
    /// With its enclosure.
    Rts(Rts, Box<[u8]>),
}

#[allow(clippy::len_without_is_empty, reason = "no bytes are nothing special")]
impl Arrival {
    #[inline]
    fn copy_of(payload: &impl Payload, spares: &mut Spares) -> Self {
        if payload.len() <= INLINE {
            let mut bytes = [0; INLINE];
            payload.for_each_piece(|start, piece| bytes[start..][..piece.len()].copy_from_slice(piece));
            return Self(Body::Inline(payload.len(), bytes));
        }
        Self(Body::Boxed(copy_of(payload, spares.take(payload.len()))))
    }

    fn holding(data: &Buffer, spares: &mut Spares) -> Self {
        if data.len() <= INLINE {
            let mut bytes = [0; INLINE];
            data.read(&mut bytes[..data.len()]);
            return Self(Body::Inline(data.len(), bytes));
        }
        let mut bytes = spares.take(data.len());
        data.source(0, data.len()).append_to(&mut bytes);
        Self(Body::Boxed(bytes))
    }

    /// The bytes of the whole message.
    pub fn len(&self) -> usize {
        match &self.0 {
            Body::Inline(len, _) => *len,
            Body::Boxed(bytes) => bytes.len(),
            Body::Rts(rts, _) => rts.len,
        }
    }

    /// Its bytes, unless it is an RTS.
    #[inline(always)]
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.0 {
            Body::Inline(len, bytes) => Some(&bytes[..*len]),
            Body::Boxed(bytes) => Some(bytes),
            Body::Rts(..) => None,
        }
    }

    /// Its bytes with no further copy, if they are many and have all come.
    pub fn into_buffer(self) -> Result<Buffer, Self> {
        match self.0 {
            Body::Boxed(bytes) => Ok(Buffer::adopting(bytes.into())),
            body => Err(Self(body)),
        }
    }

    /// What it counts for in flow control. Bare RTS packets count for nothing, since refusing them could deadlock.
    fn weight(&self) -> usize {
        match &self.0 {
            Body::Rts(_, enclosure) => enclosure.len(),
            _ => OVERHEAD + self.len(),
        }
    }
}

impl Recallable for Arrival {
    fn serial(&self) -> Option<i32> {
        match &self.0 {
            Body::Rts(rts, _) => Some(rts.serial()),
            Body::Inline(..) | Body::Boxed(_) => None,
        }
    }
}

impl Protocol {
    /// How the receive of a message of `len` bytes ends, once they have gone to its target.
    #[inline(always)]
    fn outcome(&self, envelope: Envelope, len: usize, target: &Target) -> Outcome {
        let (Envelope { context, source, .. }, room) = (envelope, target.len());
        if let Err(error) = target.buffer.settle() {
            return self.failure(envelope, error);
        }
        let error = (len > room).then(|| {
            let is_collective =
                matches!(ContextOffset::from(context), ContextOffset::Collective | ContextOffset::WithinGroup);
            let cause = if is_collective { "mismatched collectives: " } else { "" };
            error!(
                Truncate,
                "{cause}the message from rank {source} has {len} bytes, but the receive buffer holds {room}"
            )
            .with_origin(self.contexts.reporter(context))
        });
        Outcome { status: envelope.status(len.min(room)), error }
    }

    /// How a receive ends that has matched a message, and has not got its data.
    #[cold]
    pub(super) fn failure(&self, envelope: Envelope, error: Error) -> Outcome {
        Outcome { status: envelope.status(0), error: Some(error.with_origin(self.contexts.reporter(envelope.context))) }
    }

    /// Withdraws the receive for a message of `len` bytes, if those need only be copied to its buffer.
    #[inline(always)]
    fn withdraw_plain(&mut self, envelope: Envelope, len: usize) -> Option<(Request, Contiguous)> {
        self.matcher.withdraw_for(
            envelope,
            #[inline(always)]
            |(request, target)| Some((*request, target.contiguous_for(len)?)),
        )
    }

    /// The fast path of `on_eager`, for a message that a receive with a plain buffer waits for.
    #[inline(always)]
    pub(super) fn on_expected(&mut self, envelope: Envelope, payload: &impl Payload) -> Option<()> {
        let (request, buffer) = self.withdraw_plain(envelope, payload.len())?;
        payload.copy_to(buffer);
        if payload.is_torn() {
            self.requests.complete(request, self.cut_short(envelope));
        } else {
            self.requests.complete_posted(request, envelope.status(payload.len()));
        }
        Some(())
    }

    pub(super) fn on_eager(&mut self, envelope: Envelope, payload: &impl Payload) {
        let Some(posting) = self.matcher.find_receive(envelope) else { return self.keep_unexpected(envelope, payload) };
        let (request, target) = self.matcher.withdraw(posting);
        target.take(0, payload);
        let outcome = match payload.is_torn() {
            true => self.cut_short(envelope),
            false => self.outcome(envelope, payload.len(), &target),
        };
        self.requests.complete(request, outcome);
    }

    /// Delivers a message of this process's own: with one copy if its receive is posted, and otherwise if it is eager. False if
    /// it cannot go now.
    #[inline(never)]
    pub(super) fn send_to_oneself(
        &mut self,
        transport: &mut impl Transport,
        Destination { peer, envelope, .. }: Destination,
        data: &Buffer,
    ) -> bool {
        if let Some(data) = data.as_contiguous()
            && let Some((request, buffer)) = self.withdraw_plain(envelope, data.len())
        {
            data.copy_to(buffer);
            self.requests.complete_posted(request, envelope.status(data.len()));
        } else if transport.eager_limit(peer).is_none_or(|limit| data.len() > limit) {
            return false;
        } else if let Some(posting) = self.matcher.find_receive(envelope) {
            if !self.matcher.receive(posting).1.copy_from(data) {
                return false;
            }
            let (request, target) = self.matcher.withdraw(posting);
            self.requests.complete(request, self.outcome(envelope, data.len(), &target));
        } else {
            let arrival = Arrival::holding(data, &mut self.spares);
            self.keep(envelope, arrival);
            if !self.is_idle() {
                self.tend(transport);
            }
        }
        self.job.host.wake_own();
        true
    }

    pub(super) fn on_synchronous(&mut self, envelope: Envelope, send: Request, payload: &impl Payload) {
        if self.matcher.find_receive(envelope).is_some() {
            self.on_eager(envelope, payload);
            return self.acknowledge(envelope, payload.len(), self.sender_of(envelope), send);
        }
        // From now on it is like an RTS that encloses its data. Its communicator may not know its members yet.
        let rts = Rts { sender: BY_SOURCE, send, ticket: None, len: payload.len(), address: 0 };
        let enclosure = copy_of(payload, Vec::with_capacity(payload.len())).into();
        if !payload.is_torn() {
            self.keep(envelope, Arrival(Body::Rts(rts, enclosure)));
        }
    }

    /// The process that has sent a message, once a receive can name its communicator.
    pub(super) fn sender_of(&self, envelope: Envelope) -> Option<Peer> {
        self.contexts.route(envelope.context)?.peer(envelope.source)
    }

    /// Tells of a synchronous message of `len` bytes that has gone straight to its receive.
    pub(super) fn acknowledge(&mut self, envelope: Envelope, len: usize, sender: Option<Peer>, send: Request) {
        self.events.note(&self.gate, Happening::TransferBegun, envelope, len);
        self.events.note(&self.gate, Happening::TransferEnded, envelope, len);
        if let Some(sender) = sender {
            self.reply(sender, Packet::Fin { send });
        }
    }

    #[inline(never)]
    fn keep_unexpected(&mut self, envelope: Envelope, payload: &impl Payload) {
        if self.serve(envelope, payload).is_some() {
            return;
        }
        let arrival = Arrival::copy_of(payload, &mut self.spares);
        if !payload.is_torn() {
            self.keep(envelope, arrival);
        }
    }

    /// Has a message with no data come from nowhere.
    pub(crate) fn deliver_empty(&mut self, envelope: Envelope) {
        self.on_eager(envelope, &&[][..]);
    }

    #[inline]
    fn keep(&mut self, envelope: Envelope, arrival: Arrival) {
        // The matcher's tables grow to the context, which comes from the wire.
        if !self.contexts.was_leased(envelope.context) {
            return;
        }
        self.events.note(&self.gate, Happening::Unexpected, envelope, arrival.len());
        self.unexpected_bytes += arrival.weight();
        if self.unexpected_bytes > super::CONGESTED_ABOVE && !self.congested {
            self.gate.close(Reason::Replies);
        }
        self.matcher.keep(envelope, arrival);
        if let Some(task) = self.contexts.take_listener(envelope.context) {
            self.requests.wake(task);
        }
        if self.faults.is_any {
            self.discard_if_closed(envelope.context);
        }
    }

    /// Takes a message that has left the queue out of the count of flow control.
    #[inline(always)]
    fn uncount(&mut self, arrival: &Arrival) {
        self.unexpected_bytes -= arrival.weight();
        if self.congested && self.unexpected_bytes < super::RELIEVED_BELOW {
            self.gate.close(Reason::Replies);
        }
    }

    /// Whether an RTS encloses its data, and needs no more than an eager message does and a FIN.
    pub(super) fn is_like_eager(&self, rts: Rts, appendix: Appendix<'_>) -> bool {
        appendix.enclosure.len() == rts.len && appendix.note.is_none() && !self.faults.is_any
    }

    pub(super) fn on_rts(&mut self, envelope: Envelope, rts: Rts, appendix: Appendix<'_>) {
        let Appendix { enclosure, note, lead } = appendix;
        let posting = self.matcher.find_receive(envelope);
        // Even that of a dead rank, or it would pass for more of the last.
        if let Some(lead) = lead {
            self.expect_lead(rts, lead, posting.is_some());
        }
        if self.faults.is_dead(rts.sender) {
            return;
        }
        if let Some(note) = note {
            self.notes.on_arrival(envelope, rts, note.into(), posting.is_none());
        }
        match posting {
            None => {
                self.note_unmatched(&rts);
                self.keep(envelope, Arrival(Body::Rts(rts, enclosure.into())));
            }
            Some(_) if !self.claims.close(rts.sender, rts.ticket, Stage::Matched) => {}
            Some(_) if self.is_like_eager(rts, appendix) => {
                self.on_expected(envelope, &enclosure).unwrap_or_else(|| self.on_eager(envelope, &enclosure));
                self.acknowledge(envelope, rts.len, Some(rts.sender), rts.send);
            }
            Some(posting) => {
                let (request, target) = self.matcher.withdraw(posting);
                self.begin_transfer(request, Incoming::new(envelope, rts, enclosure.into(), target));
            }
        }
    }

    pub(super) fn on_cancel(&mut self, envelope: Envelope, rts: Rts) {
        let is_it = |arrival: &Arrival| matches!(arrival.0, Body::Rts(each, _) if each == rts);
        match self.matcher.recall_message(envelope, rts.serial(), is_it) {
            Some(arrival) => self.uncount(&arrival),
            None if self.discarded.remove(&(rts.sender, rts.send.to_bits())) => {}
            // With a claim, it was void as it came, and so never joined the queue.
            None if rts.ticket.is_some() => {}
            None => return,
        }
        self.notes.on_cancel(&rts);
        self.drop_head(&rts);
        if rts.ticket.is_none() {
            self.reply(rts.sender, Packet::Cancelled { send: rts.send });
        }
    }

    pub(super) fn on_chunk(&mut self, request: Request, start: usize, payload: &impl Payload) {
        let Some(State::Receiving(incoming)) = self.requests.get(request) else { return };
        let take = || {
            incoming.target.take(start, payload);
            !payload.is_torn()
        };
        if self.single_copy.time(Mover::Chunks, if incoming.suits_kernel() { payload.len() } else { 0 }, take) {
            incoming.front += if start == incoming.front { payload.len() } else { 0 };
            self.count_received(request, payload.len());
        }
    }

    /// Notes that some bytes are in their place, and ends the receive if they were the last.
    #[inline]
    pub(super) fn count_received(&mut self, request: Request, len: usize) {
        let Some(State::Receiving(incoming)) = self.requests.get(request) else { return };
        incoming.received += len;
        if incoming.received >= incoming.wanted() && incoming.parts == 0 {
            self.end_transfer(request);
        }
    }

    fn begin_transfer(&mut self, request: Request, mut incoming: Incoming) {
        if incoming.target.buffer.is_on_gpu() {
            // Its outcome writes the last of the data.
            incoming.target.buffer = incoming.target.buffer.pipelined();
        }
        self.last_rendezvous = incoming.wanted();
        self.notes.on_match(&incoming.rts, request);
        self.events.note(&self.gate, Happening::TransferBegun, incoming.envelope, incoming.wanted());
        self.requests.replace(request, State::Receiving(Box::new(incoming)));
        self.matched.push(request);
        self.gate.close(Reason::Replies);
    }

    pub(super) fn end_transfer(&mut self, request: Request) {
        let Some(State::Receiving(incoming)) = self.requests.peek(request) else { return };
        let envelope = incoming.envelope;
        self.events.note(&self.gate, Happening::TransferEnded, envelope, incoming.wanted());
        let outcome = match incoming.is_broken {
            true => self.failure(envelope, error!(Other, "the GPU of rank {} has failed as it sent", envelope.source)),
            false => self.outcome(envelope, incoming.rts.len, &incoming.target),
        };
        self.requests.complete(request, outcome);
    }

    pub(super) fn on_broken(&mut self, request: Request) {
        if let Some(State::Receiving(incoming)) = self.requests.get(request) {
            (incoming.received, incoming.is_broken) = (incoming.wanted(), true);
            self.count_received(request, 0);
        }
    }

    /// Takes the oldest message that a pattern accepts out of the queue. It can no longer be cancelled.
    #[inline(always)]
    pub(crate) fn take_arrival(&mut self, pattern: Envelope) -> Option<(Envelope, Arrival)> {
        loop {
            let (envelope, mut arrival) = self.matcher.take_message(pattern)?;
            self.uncount(&arrival);
            match arrival.0 {
                Body::Rts(Rts { sender: ref mut sender @ BY_SOURCE, .. }, _) => {
                    let Some(peer) = self.sender_of(envelope) else { continue };
                    *sender = peer;
                    return Some((envelope, arrival));
                }
                Body::Rts(rts, _) if !self.claims.close(rts.sender, rts.ticket, Stage::Matched) => {}
                _ => return Some((envelope, arrival)),
            }
        }
    }

    /// Receives that message with no request, if all its bytes have come and fit.
    #[inline(never)]
    pub(super) fn land_arrival(
        &mut self,
        transport: &mut impl Transport,
        pattern: Envelope,
        landing: &impl Landing,
    ) -> Option<Status> {
        let fits = |arrival: &Arrival| arrival.bytes().is_some_and(|bytes| bytes.len() <= landing.buffer().len());
        let (envelope, arrival) = self.matcher.take_message_if(pattern, fits)?;
        landing.land(&arrival.bytes().unwrap_or_default());
        self.uncount(&arrival);
        if !self.is_idle() {
            self.tend(transport);
        }
        let status = envelope.status(arrival.len());
        if let Body::Boxed(bytes) = arrival.0 {
            self.spares.keep(bytes);
        }
        Some(status)
    }

    /// Drops the messages of a context that no receive can name any more. Their senders can still cancel them.
    pub(super) fn discard_arrivals(&mut self, context: u32) {
        while let Some((_, arrival)) = self.matcher.take_message(Envelope::new(context, ANY_SOURCE, ANY_TAG)) {
            self.uncount(&arrival);
            if let Body::Rts(rts @ Rts { ticket: None, .. }, _) = arrival.0
                && rts.sender != BY_SOURCE
            {
                self.discarded.insert((rts.sender, rts.send.to_bits()));
            }
        }
    }

    /// The status of the oldest message that a pattern accepts.
    pub(crate) fn peek_arrival(&mut self, pattern: Envelope) -> Option<Status> {
        loop {
            match self.matcher.peek_message(pattern)? {
                (_, Arrival(Body::Rts(rts, _))) if !self.claims.is_open(rts.sender, rts.ticket) => {
                    let (_, cancelled) = self.matcher.take_message(pattern)?;
                    self.uncount(&cancelled);
                }
                (envelope, arrival) => return Some(envelope.status(arrival.len())),
            }
        }
    }

    /// Starts a receive, if no message waits in its context and no table has to grow.
    #[inline(always)]
    pub(crate) fn post_fast(&mut self, pattern: Envelope, buffer: Contiguous) -> Option<Request> {
        if !self.matcher.can_post_fast(pattern.context) {
            return None;
        }
        Warmer::begin(buffer.address(), buffer.len());
        self.requests.insert_with(
            #[inline(always)]
            |request| {
                State::Posted(self.matcher.post(
                    pattern,
                    #[inline(always)]
                    || (request, Buffer::from(buffer).into()),
                ))
            },
        )
    }

    /// Starts a receive.
    #[inline(always)]
    pub(crate) fn receive(
        &mut self,
        transport: &mut impl Transport,
        pattern: Envelope,
        target: Target,
    ) -> Result<Request> {
        let request = self.requests.insert(State::Task(None))?;
        match self.take_arrival(pattern) {
            Some((envelope, arrival)) => self.deliver_arrival(transport, request, envelope, arrival, target),
            None => {
                let posting = self.matcher.post(
                    pattern,
                    #[inline(always)]
                    || (request, target),
                );
                // The placeholder owns nothing.
                std::mem::forget(self.requests.replace(request, State::Posted(posting)));
                if self.faults.is_any {
                    self.review_receive(request);
                }
            }
        }
        Ok(request)
    }

    /// Starts the receive of a message that has been taken out of the queue.
    pub(crate) fn receive_arrival(
        &mut self,
        transport: &mut impl Transport,
        envelope: Envelope,
        arrival: Arrival,
        buffer: Buffer,
    ) -> Result<Request> {
        let request = self.requests.insert(State::Task(None))?;
        self.deliver_arrival(transport, request, envelope, arrival, buffer.into());
        Ok(request)
    }

    /// Starts the receive, under a new `request`, of a message that has been taken out of the queue.
    #[inline(never)]
    fn deliver_arrival(
        &mut self,
        transport: &mut impl Transport,
        request: Request,
        envelope: Envelope,
        arrival: Arrival,
        target: Target,
    ) {
        let len = arrival.len();
        match arrival.0 {
            Body::Inline(_, bytes) => target.take(0, &&bytes[..len]),
            Body::Boxed(bytes) => {
                target.take(0, &&bytes[..]);
                self.spares.keep(bytes);
            }
            Body::Rts(rts, enclosure) => {
                self.begin_transfer(request, Incoming::new(envelope, rts, enclosure, target));
                self.tend(transport);
                return;
            }
        }
        self.requests.complete(request, self.outcome(envelope, len, &target));
        if self.gate.has(Reason::Replies) {
            self.tend(transport);
        }
    }
}
