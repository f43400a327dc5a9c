//! The sender's side.

use mpi_base::{Error, Peer, Result};
use mpi_fabric::job::Job;
use mpi_fabric::transport::Transport;
use mpi_fabric::transport::links::Links;
use mpi_memory::{Buffer, Contiguous, Lent, Source};

use super::Protocol;
use super::claim::Stage;
use super::outbox::{Enclosure, Item, Place};
use super::relay;
use super::state::{Completes, Noted, Outgoing, State, Step};
use super::stream::{Course, Stream};
use super::tagged::HeadNumbers;
use super::wire::{Appendix, Lead, Manner, Offer, Packet, Rts};
use crate::request::Request;
use crate::route::Destination;
use crate::status::Outcome;

/// With more rendezvous than this under way within a host, each new one first looks for their answers.
const MANY_SENDS: usize = 32;

/// What came of trying an item of the outbox.
enum Attempt {
    Done,
    Partly,
    NoRoom,
}

impl Outgoing {
    fn new(to: Destination, data: Buffer, step: Step) -> Box<Self> {
        Box::new(Self {
            to,
            data,
            ticket: None,
            exposure: None,
            step,
            place: Place::default(),
            offer: None,
            lead: 0,
            announced: None,
            parts: 0,
            noted: None,
            failure: None,
        })
    }

    fn note(&self) -> Option<&[u8]> {
        self.noted.as_ref().map(|noted| &*noted.note)
    }

    fn rts(&self, job: &Job, send: Request) -> Rts {
        let address = job.near(self.to.peer).and(self.data.address()).map_or(0, |it| it.expose_provenance() as u64);
        let address = self.offer.map_or(address, Offer::to_bits);
        Rts { sender: job.rank, send, ticket: self.ticket, len: self.data.len(), address }
    }

    /// Sends the RTS, if there is room. Enclosing short data saves two of the three crossings that it would take.
    /// Up to `lead` bytes follow it, if the transport takes leads.
    fn try_rts(
        &mut self,
        transport: &mut impl Transport,
        job: &Job,
        heads: &mut HeadNumbers,
        send: Request,
        lead: usize,
    ) -> bool {
        let (Destination { peer, envelope, .. }, len) = (self.to, self.data.len());
        let room = Rts::LONGEST_ENCLOSURE - self.note().map_or(0, |note| note.len() + size_of::<u16>());
        let encloses = len <= room && transport.eager_limit(peer).is_some();
        self.offer = heads.offer(transport, peer, &self.data);
        if self.offer.is_none() && self.exposure.is_none() {
            self.exposure = transport.expose(peer, &self.data);
        }
        let may_relay = self.data.is_on_gpu() && len >= relay::SHORTEST && job.near(peer).is_some();
        let slots = may_relay.then(|| self.data.key_of_slots()).flatten();
        let key = Lent::new(slots.as_deref().or(self.exposure.as_ref().map(|it| &*it.key)).unwrap_or_default());
        let enclosure = if encloses { self.data.source(0, len) } else { key.source() };
        let lead_room = if lead > 0 { transport.lead_room(peer, &self.data) } else { Default::default() };
        let is_whole = lead_room.is_sure && lead.min(lead_room.bytes) >= len;
        self.announced = (lead_room.bytes > 0).then_some(if is_whole { Lead::Whole } else { Lead::Start });
        let bytes = self.rts(job, send).encode(enclosure, self.note(), self.announced);
        let has_gone = transport.try_send(peer, Packet::Rts(envelope).encode(), Lent::new(&bytes).source());
        if has_gone && self.announced.is_some() {
            self.send_lead(transport, job.rank, lead, lead_room.bytes);
        }
        self.offer = self.offer.filter(|_| has_gone);
        if let Some(offer @ Offer { head: 1.., .. }) = self.offer {
            heads.send(transport, peer, offer, &self.data, send);
            self.parts = 1;
        }
        has_gone
    }
}

#[inline(always)]
fn try_eager(transport: &mut impl Transport, to: Destination, data: &Buffer) -> Option<bool> {
    try_eager_from(transport, to, data.source(0, data.len()))
}

#[inline(always)]
fn try_eager_from(transport: &mut impl Transport, to: Destination, data: Source<'_>) -> Option<bool> {
    transport.eager_limit(to.peer).filter(|&limit| data.len <= limit)?;
    Some(transport.try_send(to.peer, Packet::Eager(to.envelope).encode(), data))
}

impl Protocol {
    /// Sends a message whole, if that can be done now.
    #[inline(always)]
    pub(crate) fn send_now(&mut self, transport: &mut impl Transport, to: Destination, data: &Buffer) -> bool {
        if to.peer == self.job.rank {
            return self.send_to_oneself(transport, to, data);
        }
        self.outbox.is_clear(to.peer) && try_eager(transport, to, data) == Some(true)
    }

    /// The same for bytes that are only borrowed, to another process.
    pub(crate) fn send_bytes_now(&mut self, transport: &mut impl Transport, to: Destination, bytes: &[u8]) -> bool {
        let may_go = to.peer != self.job.rank && self.outbox.is_clear(to.peer);
        may_go && try_eager_from(transport, to, Lent::new(bytes).source()) == Some(true)
    }

    /// Sends a short message within the host, if that takes no more than a few stores. The gate is open, so
    /// there is no earlier packet for it to overtake.
    #[inline(always)]
    pub(crate) fn send_fast(&mut self, links: &mut Links, to: Destination, data: Contiguous) -> Option<()> {
        links.send_fast(to.peer, Packet::Eager(to.envelope).encode(), data)
    }

    /// Starts a send. A `synchronous` one completes only once it is matched.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        transport: &mut impl Transport,
        to: Destination,
        data: &Buffer,
        synchronous: bool,
    ) -> Result<Request> {
        if !synchronous && self.send_now(transport, to, data) {
            return Ok(Request::COMPLETE);
        }
        self.queue_send(transport, to, data, synchronous, None)
    }

    /// Starts a send with a note. Unless it completes on its match alone, the data is in memory of its own.
    pub(crate) fn send_noted(
        &mut self,
        transport: &mut impl Transport,
        to: Destination,
        data: &Buffer,
        note: Box<[u8]>,
        completion: Completes,
    ) -> Result<Request> {
        self.queue_send(transport, to, data, true, Some(Box::new(Noted { note, completion })))
    }

    /// Completes a send for its owner, if it may be released. True if it was.
    pub(crate) fn release(&mut self, request: Request) -> bool {
        let Some(State::Sending(send)) = self.requests.get(request) else { return false };
        let Some(Noted { completion: completion @ Completes::OnMatchOrRelease, .. }) = send.noted.as_deref_mut() else {
            return false;
        };
        if matches!(send.step, Step::Cancelling | Step::Ending { is_cancelled: true }) {
            return false;
        }
        *completion = Completes::Already;
        self.requests.wake_listener(request);
        true
    }

    /// Starts a synchronous send that will never be cancelled, if its message can go whole and now.
    pub(crate) fn send_synchronous_now(
        &mut self,
        transport: &mut impl Transport,
        to: Destination,
        data: &Buffer,
    ) -> Option<Request> {
        transport
            .eager_limit(to.peer)
            .filter(|&limit| data.len() <= limit && self.outbox.is_clear(to.peer) && to.peer != self.job.rank)?;
        self.prepare_send(to).ok()?;
        let request = self.requests.next()?;
        let header = Packet::Synchronous(to.envelope, request).encode();
        transport.try_send(to.peer, header, data.source(0, data.len())).then_some(())?;
        self.requests.insert_with(|_| State::Sending(Outgoing::new(to, Buffer::EMPTY, Step::AwaitingFin)))
    }

    #[inline(never)]
    fn queue_send(
        &mut self,
        transport: &mut impl Transport,
        to: Destination,
        data: &Buffer,
        synchronous: bool,
        noted: Option<Box<Noted>>,
    ) -> Result<Request> {
        if let Err(error) = self.prepare_send(to) {
            return self.requests.insert_ended(Err(error).into());
        }
        let mut outgoing = Outgoing::new(to, data.pipelined(), Step::Queued { synchronous });
        outgoing.noted = noted;
        let request = self.requests.insert(State::Sending(outgoing))?;
        let may_go = to.peer != self.job.rank && self.outbox.is_clear(to.peer);
        let has_gone = may_go && matches!(self.advance(transport, request), Attempt::Done);
        if let Some(State::Sending(send)) = self.requests.get(request).filter(|_| !has_gone) {
            if to.peer == self.job.rank {
                // Neither this nor an eager message takes the transport, so neither overtakes the other.
                (send.ticket, send.step) = (self.claims.issue(), Step::AwaitingCts);
                let (rts, note) = (send.rts(self.job, request), send.note().map(<[u8]>::to_vec));
                self.on_rts(to.envelope, rts, Appendix { note: note.as_deref(), ..Appendix::default() });
                self.job.host.wake_own();
            } else {
                send.place = self.outbox.push_send(to.peer, request);
            }
        }
        if !self.is_idle() {
            self.flush(transport);
        }
        // A rank that only starts sends must hear of the earlier ones too, or they would pile up. But a peer on this host
        // that is ahead may have written much, and would have nothing to do while that is read before the next send. And a
        // look in vain takes a line from one that is about to write.
        let is_near = to.peer != self.job.rank && self.job.near(to.peer).is_some();
        if !is_near || self.claims.in_use() > MANY_SENDS || !self.outbox.is_clear(to.peer) {
            self.progress(transport);
        }
        if !self.outbox.is_clear(to.peer) {
            // A thread that sleeps has not asked to be woken when this peer has room.
            self.job.host.wake_own();
        }
        Ok(request)
    }

    pub(super) fn reply(&mut self, peer: Peer, packet: Packet) {
        if !self.faults.is_dead(peer) {
            self.outbox.push_control(peer, packet, Enclosure::new());
        }
    }

    /// Sends what there is room for. True if anything went.
    #[inline(never)]
    pub(super) fn flush(&mut self, transport: &mut impl Transport) -> bool {
        let (mut moved, mut index) = (false, 0);
        while let Some(&peer) = self.outbox.busy().get(index) {
            let attempt = match self.outbox.front(peer) {
                None => {
                    self.outbox.release(index);
                    continue;
                }
                Some(Item::Send(request)) => self.advance(transport, request),
                Some(Item::Control(header, bytes)) if transport.try_send(peer, header, Lent::new(bytes).source()) => {
                    Attempt::Done
                }
                Some(Item::Control(..)) => Attempt::NoRoom,
            };
            moved |= !matches!(attempt, Attempt::NoRoom);
            match attempt {
                Attempt::Done => self.outbox.pop(peer),
                Attempt::Partly | Attempt::NoRoom => index += 1,
            }
        }
        if moved {
            // A send of another thread may have completed.
            self.job.host.wake_own();
        }
        moved
    }

    fn advance(&mut self, transport: &mut impl Transport, request: Request) -> Attempt {
        let Some(State::Sending(send)) = self.requests.get(request) else { return Attempt::Done };
        match &mut send.step {
            Step::Queued { synchronous } => match (!*synchronous).then(|| try_eager(transport, send.to, &send.data)) {
                Some(Some(true)) => {}
                Some(Some(false)) => return Attempt::NoRoom,
                _ => {
                    send.ticket = self.job.near(send.to.peer).and_then(|_| self.claims.issue());
                    let lead = send.ticket.map_or(0, |_| self.leads.plan(send.data.len(), self.claims.in_use() == 1));
                    if !send.try_rts(transport, self.job, &mut self.tagged.numbers, request, lead) {
                        self.claims.take_back(send.ticket.take());
                        return Attempt::NoRoom;
                    }
                    if send.announced.is_some() {
                        self.leads.note_sent(request);
                    }
                    send.step = Step::AwaitingCts;
                    return Attempt::Done;
                }
            },
            Step::Streaming(stream) => {
                // This fails once the receiver has grown tired of waiting, and fetches the rest.
                if !self.claims.begin_move(self.job.rank, send.ticket) {
                    return Attempt::NoRoom;
                }
                // After this it is the turn of receiving, and of the other peers.
                let before = stream.unsent.len();
                if let Err(error) = stream.advance(transport, send.to.peer, &send.data) {
                    let (receive, peer, place) = (stream.receive, send.to.peer, send.place);
                    self.break_off(request, receive, error);
                    self.outbox.remove(peer, place);
                    return Attempt::Partly;
                }
                if !stream.unsent.is_empty() {
                    // This process may not be back for a long time.
                    self.claims.pause(self.job.rank, send.ticket);
                    return if stream.unsent.len() < before { Attempt::Partly } else { Attempt::NoRoom };
                }
            }
            _ => return Attempt::Done,
        }
        self.end_send(request, false);
        Attempt::Done
    }

    /// Ends a send that is in no queue: now, or once the network has let go of its data.
    pub(super) fn end_send(&mut self, request: Request, is_cancelled: bool) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        if send.parts > 0 {
            send.step = Step::Ending { is_cancelled };
            return;
        }
        if is_cancelled {
            // Its receiver may have died.
            self.claims.close(self.job.rank, send.ticket, Stage::Void);
        }
        self.claims.retire(send.ticket);
        self.tagged.numbers.retire(send.offer);
        let outcome = match is_cancelled {
            true => send.failure.take().map_or(Outcome::CANCELLED, |error| Err(error).into()),
            false => Outcome::EMPTY,
        };
        self.requests.complete(request, outcome);
    }

    /// Ends a send whose GPU has failed after its match, and has its receive fail too.
    #[cold]
    pub(super) fn break_off(&mut self, request: Request, receive: Request, error: Error) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        let to = send.to;
        let tenant = self.contexts.tenants.iter().find(|tenant| tenant.serial == to.origin);
        send.failure = Some(error.with_origin(tenant.map(|tenant| tenant.reporter.clone())));
        self.reply(to.peer, Packet::Broken { receive });
        self.end_send(request, true);
    }

    /// Ends a send with an error: now if its peer has died, and otherwise unless it has been matched.
    pub(super) fn fail_send(&mut self, request: Request, error: Error) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        send.failure = Some(error);
        let is_dead = self.faults.is_dead(send.to.peer);
        if is_dead || matches!(send.step, Step::AwaitingFin) {
            self.faults.unanswered.extend((!is_dead).then_some(request.to_bits()));
            // It is in no queue, and no network has its data.
            send.parts = 0;
            self.end_send(request, true);
        } else {
            self.cancel_send(request);
        }
    }

    /// The receiver has settled an RTS with no need of further chunks.
    pub(super) fn on_settled(&mut self, request: Request, is_cancelled: bool) {
        let Some(State::Sending(send)) = self.requests.get(request) else {
            self.faults.unanswered.remove(&request.to_bits());
            return;
        };
        match send.step {
            Step::Queued { .. } | Step::Relaying { .. } | Step::Ending { .. } => return,
            Step::Streaming(_) => self.outbox.remove(send.to.peer, send.place),
            Step::AwaitingCts => self.leads.are_unwanted |= send.lead > 0,
            Step::AwaitingFin | Step::Cancelling => {}
        }
        self.end_send(request, is_cancelled);
    }

    pub(super) fn on_cts(&mut self, request: Request, receive: Request, len: usize, manner: Manner) {
        if let Some(State::Sending(send)) = self.requests.get(request)
            && matches!(send.step, Step::AwaitingCts | Step::Cancelling)
        {
            let sent = match manner {
                Manner::Direct if send.data.is_on_gpu() => return self.start_relay(request, receive, len),
                Manner::Direct => return self.send_tail(request, receive, len),
                Manner::AfterLead => send.lead,
                Manner::Chunks | Manner::InOrder => send.offer.map_or(0, |offer| offer.head),
            };
            self.leads.are_unwanted &= send.ticket.is_none();
            if send.lead > 0 && !matches!(manner, Manner::InOrder) {
                self.leads.note_answer(matches!(manner, Manner::AfterLead));
            }
            let len = len.min(send.data.len());
            if send.announced == Some(Lead::Whole) && sent >= len && matches!(manner, Manner::AfterLead) {
                self.end_send(request, false);
                // A thread may be asleep in a wait for it.
                return self.job.host.wake_own();
            }
            let is_free = send.ticket.is_some() && !matches!(manner, Manner::InOrder);
            let course = if is_free { Course::within_host(&send.data, len) } else { Course::Forwards };
            send.step = Step::Streaming(Stream { receive, unsent: sent.min(len)..len, course });
            send.place = self.outbox.push_send(send.to.peer, request);
        }
    }

    /// Whether a receive has matched a send; `None` if only an answer from the receiver can tell.
    pub(crate) fn is_matched(&self, request: Request) -> Option<bool> {
        let Some(State::Sending(send)) = self.requests.peek(request) else { return Some(true) };
        match send.step {
            Step::Queued { .. } => Some(false),
            Step::Streaming(_) | Step::Relaying { .. } => Some(true),
            Step::Ending { is_cancelled } => Some(!is_cancelled),
            Step::AwaitingCts | Step::AwaitingFin | Step::Cancelling => {
                send.ticket.map(|_| !self.claims.is_open(self.job.rank, send.ticket))
            }
        }
    }

    pub(super) fn cancel_send(&mut self, request: Request) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        let (to, rts) = (send.to, send.rts(self.job, request));
        match send.step {
            _ if send.is_released() => return,
            Step::Queued { .. } => self.outbox.remove(to.peer, send.place),
            Step::AwaitingCts if self.claims.close(self.job.rank, rts.ticket, Stage::Void) => {
                send.step = Step::Cancelling;
                self.outbox.push_control(
                    to.peer,
                    Packet::Cancel(to.envelope),
                    rts.encode(Lent::new(&[]).source(), None, None),
                );
                if rts.ticket.is_none() {
                    return;
                }
            }
            _ => return,
        }
        self.end_send(request, true);
    }
}
