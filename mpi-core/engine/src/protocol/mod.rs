//! The point-to-point protocol: matching, rendezvous, flow control and cancelling, over any transport.

mod access;
mod answer;
mod claim;
pub mod context;
mod fast_path;
mod faults;
#[cfg(test)]
mod fuzz;
mod lead;
pub mod notes;
pub mod outbox;
pub mod pending;
pub mod receive;
mod relay;
mod send;
pub mod server;
mod single_copy;
pub(crate) mod slab;
mod spares;
pub mod state;
mod stream;
mod tagged;
pub mod target;
mod token;
mod wire;

use std::collections::BTreeSet;

use claim::Claims;
use context::Contexts;
use faults::Faults;
use lead::Leads;
use mpi_base::{Peer, settings};
use mpi_fabric::job::Job;
use mpi_fabric::transport::direct::{News, Token};
use mpi_fabric::transport::{Header, Payload, Sink, Transport};
use notes::Notes;
use outbox::Outbox;
use receive::Arrival;
use relay::Relays;
use single_copy::SingleCopy;
use slab::Slab;
use spares::Spares;
use state::{Awaited, Readiness, State};
use tagged::Tagged;
use target::Target;
use token::Errand;
use wire::{Manner, Packet, Rts};

use crate::events::Events;
use crate::gate::{Gate, Reason};
use crate::matching::Matcher;
use crate::request::Request;
use crate::route::ContextOffset;
use crate::status::Outcome;

/// With more unexpected data than this, senders are told to send all their messages by rendezvous.
const CONGESTED_ABOVE: usize = 32 << 20;
const RELIEVED_BELOW: usize = CONGESTED_ABOVE / 2;
/// The most packets that one round of progress receives, so that a flood cannot keep a call from returning.
pub(crate) const BATCH: usize = 64;
/// After this many tests in vain, senders that keep silent are taken to be absent.
const IDLE_CALLS: u32 = 256;

/// The state of all messages of an engine. Other crates can only [inspect](crate::engine::Engine::inspect) it.
pub struct Protocol {
    pub(crate) requests: Slab,
    matcher: Matcher<(Request, Target), Arrival>,
    outbox: Outbox,
    claims: Claims,
    contexts: Contexts,
    job: &'static Job,
    /// Receives whose RTS packets have yet to be answered.
    matched: Vec<Request>,
    /// Receives whose data could be fetched, should the sender not send it. Some may have ended.
    unanswered: Vec<Request>,
    /// The senders and sends of the RTS packets with no claim word that have outlasted their communicators.
    discarded: BTreeSet<(Peer, u32)>,
    unexpected_bytes: usize,
    spares: Spares,
    congested: bool,
    gate: Gate,
    events: Events,
    notes: Box<Notes>,
    idle_calls: u32,
    /// The bytes that the last rendezvous to match here has moved.
    last_rendezvous: usize,
    leads: Leads,
    single_copy: SingleCopy,
    tagged: Box<Tagged>,
    relays: Box<Relays>,
    /// The puts and gets that are under way by RMA.
    accesses: usize,
    faults: Faults,
}

impl Sink for Protocol {
    #[inline(always)]
    fn deliver(&mut self, header: Header, payload: &impl Payload) {
        if Packet::eager(header)
            .and_then(
                #[inline(always)]
                |envelope| self.on_expected(envelope, payload),
            )
            .is_none()
        {
            self.deliver_any(header, payload);
        }
    }

    fn deliver_foreign(&mut self, sender: Peer, header: Header, payload: &[u8]) {
        self.deliver_from(header, &payload, |rts| Some(Rts { sender, ticket: None, address: 0, ..rts }));
    }

    fn on_transfer(&mut self, token: Token, news: News) {
        match (Errand::of(token), news) {
            (Errand::Read(request), News::Refused) => self.send_cts(request, Manner::Chunks),
            (Errand::Read(request), _) => self.on_fetched(request),
            (Errand::Send(request), _) => self.on_part_sent(request),
            (Errand::Head(sender, number), _) => self.on_head(sender, number),
            (Errand::Tail(request), News::Posted) => self.send_cts(request, Manner::Direct),
            (Errand::Tail(request), _) => self.on_tail(request),
            (Errand::Access(request), _) => self.on_accessed(request),
        }
    }
}

impl Protocol {
    pub(crate) fn new(job: &'static Job, engine: usize, gate: Gate) -> Self {
        Self {
            requests: Slab::new(engine, gate.clone()),
            matcher: Matcher::default(),
            outbox: Outbox::new(gate.clone()),
            claims: Claims::new(job, engine),
            contexts: Contexts::default(),
            job,
            matched: Vec::new(),
            unanswered: Vec::new(),
            discarded: BTreeSet::new(),
            unexpected_bytes: 0,
            spares: Spares::default(),
            congested: false,
            gate,
            events: Events::default(),
            notes: Box::default(),
            idle_calls: 0,
            last_rendezvous: 0,
            leads: Leads::default(),
            single_copy: SingleCopy::new(settings::single_copy() == Some(true)),
            tagged: Box::default(),
            relays: Box::default(),
            accesses: 0,
            faults: Faults::default(),
        }
    }

    /// Goes on in another job, or over a new network. No packet may be under way in what it leaves.
    pub(crate) fn move_to(&mut self, job: &'static Job, transport: &mut impl Transport) {
        self.job = job;
        self.claims.move_to(job);
        transport.set_congested(self.congested);
    }

    #[inline(never)]
    fn deliver_any(&mut self, header: Header, payload: &impl Payload) {
        let size = self.job.size;
        self.deliver_from(header, payload, |rts| (rts.sender < size).then_some(rts));
    }

    #[inline(always)]
    fn deliver_from(&mut self, header: Header, payload: &impl Payload, vet: impl Fn(Rts) -> Option<Rts>) {
        match Packet::decode(header) {
            Packet::Eager(envelope) => self.on_eager(envelope, payload),
            Packet::Synchronous(envelope, send) => self.on_synchronous(envelope, send, payload),
            Packet::Rts(envelope) => {
                Rts::read(payload, |rts, rest| vet(rts).into_iter().for_each(|it| self.on_rts(envelope, it, rest)))
            }
            Packet::Cancel(envelope) => {
                Rts::read(payload, |rts, _| vet(rts).into_iter().for_each(|it| self.on_cancel(envelope, it)))
            }
            Packet::Cts { send, receive, len, manner } => self.on_cts(send, receive, len, manner),
            Packet::Lead { sender, start } => self.on_lead(sender, start as usize, payload),
            Packet::Chunk { receive, start } => self.on_chunk(receive, start, payload),
            Packet::Broken { receive } => self.on_broken(receive),
            Packet::Piece(piece) => self.on_piece(piece),
            Packet::Returned { send, slot } => self.on_returned(send, slot),
            Packet::Fin { send } => self.on_settled(send, false),
            Packet::Cancelled { send } => self.on_settled(send, true),
        }
    }

    /// The posted receives, the unexpected messages, and the bytes that those count for.
    pub fn queue_lengths(&self) -> (usize, usize, usize) {
        let (posted, unexpected) = self.matcher.lengths();
        (posted, unexpected, self.unexpected_bytes)
    }

    pub(crate) fn take_events(&mut self) -> Events {
        self.gate.set(Reason::Events, false);
        std::mem::take(&mut self.events)
    }

    /// Whether nothing waits to be sent.
    #[inline(always)]
    pub fn is_idle(&self) -> bool {
        !self.gate.has_any([Reason::Replies, Reason::Backlog])
    }

    /// Receives and sends what can be, and tells whether anything moved. It leaves a lead, and all that comes after the last
    /// posted receive has been matched, for the receives that may be about to come.
    #[inline]
    pub(crate) fn progress(&mut self, transport: &mut impl Transport) -> bool {
        self.progress_until(transport, None)
    }

    /// The same, but it stops at the packet with which some event has come.
    #[inline]
    pub(crate) fn progress_until(&mut self, transport: &mut impl Transport, event: Option<&Awaited>) -> bool {
        let (mut received, had_receives) = (0, self.matcher.has_receives());
        self.leads.is_early = false;
        while received < BATCH && !self.leads.is_early && transport.receive(self) {
            received += 1;
            // The peer may be waiting for an answer, or for chunks of its own.
            if !self.is_idle() {
                self.tend(transport);
            }
            if event.is_some_and(|&event| self.has_come(event)) || (had_receives && !self.matcher.has_receives()) {
                break;
            }
        }
        received > 0 || (!self.is_idle() && self.tend(transport))
    }

    #[inline(never)]
    fn tend(&mut self, transport: &mut impl Transport) -> bool {
        let tended = self.gate.has(Reason::Replies);
        if tended {
            self.gate.set(Reason::Replies, false);
            let limit = if self.congested { RELIEVED_BELOW - 1 } else { CONGESTED_ABOVE };
            if (self.unexpected_bytes > limit) != self.congested {
                self.congested = !self.congested;
                transport.set_congested(self.congested);
            }
            self.answer_matched(transport);
            self.unblock();
            if !self.relays.is_idle() {
                self.relay();
            }
        }
        let moved = self.flush(transport);
        if tended {
            // The answers go first, since a provider may copy all of a head as its receive is posted.
            self.start_due(transport);
        }
        moved | tended
    }

    /// Asks to be woken by each peer that something waits to be sent to.
    pub(crate) fn await_room(&mut self, transport: &mut impl Transport) {
        self.outbox.busy().iter().for_each(|&peer| transport.await_room(peer));
    }

    /// Whether tests in vain may have some data fetched from its sender.
    #[inline(always)]
    pub(crate) fn may_fetch(&self) -> bool {
        !self.unanswered.is_empty()
    }

    /// Notes a test that found nothing to do.
    pub(crate) fn count_idle_call(&mut self, transport: &mut impl Transport) {
        self.idle_calls = if self.unanswered.is_empty() { 0 } else { self.idle_calls + 1 };
        if self.idle_calls > IDLE_CALLS {
            self.fetch_from_absent(transport);
        }
    }

    /// Whether a wait for something may end now.
    pub(crate) fn has_come(&mut self, awaited: Awaited) -> bool {
        match awaited {
            Awaited::Nothing => true,
            Awaited::Request(request) => self.requests.readiness(request) != Some(Readiness::Pending),
            Awaited::Message(pattern) => self.matcher.peek_message(pattern).is_some(),
        }
    }

    /// Whether it is a receive that waits for a message of a collective.
    pub(crate) fn awaits_collective(&self, request: Request) -> bool {
        let Some(&(State::Posted(posting) | State::Stalled(posting, _))) = self.requests.peek(request) else {
            return false;
        };
        ContextOffset::from(self.matcher.pattern(posting).context) == ContextOffset::Collective
    }

    /// Cancels a receive or a send that has not been matched. Any other request is left as it is.
    pub(crate) fn cancel(&mut self, transport: &mut impl Transport, request: Request) {
        match self.requests.get(request) {
            Some(&mut (State::Posted(posting) | State::Stalled(posting, _))) => {
                self.matcher.withdraw(posting);
                self.notes.forget(request);
                self.requests.complete(request, Outcome::CANCELLED);
            }
            _ => self.cancel_send(request),
        }
        self.tend(transport);
    }
}
