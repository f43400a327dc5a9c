//! The fast paths of blocking receives, probes and waits. They poll the transport themselves, and stop at their own message.

use std::ops::ControlFlow;

use mpi_base::Peer;
use mpi_fabric::transport::direct::{News, Token};
use mpi_fabric::transport::{Header, Payload, Sink, Transport};
use mpi_memory::{Buffer, Warmer};

use super::Protocol;
use super::claim::Stage;
use super::state::State;
use super::stream::Course;
use super::target::Landing;
use super::wire::{Appendix, Packet, Rts};
use crate::matching::{ANY_SOURCE, Envelope};
use crate::request::Request;
use crate::route::Destination;
use crate::status::Status;

impl Protocol {
    /// A long buffer may be for a short message, so only the last long message speaks for warming much of it.
    #[inline(always)]
    fn warmer_for(&self, buffer: &Buffer) -> Warmer {
        let len = buffer.len().min(self.last_rendezvous.max(Warmer::HARMLESS));
        Warmer::of(buffer, len, Course::may_reverse(len))
    }

    /// The fast path of a wait: receives until a posted receive or a send is complete, and ends it. Each poll is taken from
    /// `polls`. With `None`, the request is as it was, or has moved on.
    #[inline(always)]
    pub(crate) fn await_fast(
        &mut self,
        transport: &mut impl Transport,
        request: Request,
        polls: &mut u32,
    ) -> Option<Status> {
        let mut warmer = None;
        while matches!(self.requests.peek(request)?, State::Posted(_) | State::Sending(_)) {
            *polls = polls.checked_sub(1).filter(|_| self.gate.is_open())?;
            if transport.receive(self) {
                // An RTS must be answered before its lead is read, whichever receive it is for.
                if !self.is_idle() {
                    self.tend(transport);
                }
                continue;
            }
            match self.requests.peek(request) {
                Some(&State::Posted(posting)) => {
                    warmer.get_or_insert_with(|| self.warmer_for(&self.matcher.receive(posting).1.buffer)).step();
                }
                Some(State::Sending(send)) if send.lead > 0 => self.lengthen_lead(transport, request),
                _ => {}
            }
        }
        if !self.is_idle() {
            self.tend(transport);
        }
        self.requests.take_success(request)
    }

    /// The same for the use of a persistent request, which is then inactive.
    #[inline(never)]
    pub(crate) fn await_use_fast(
        &mut self,
        transport: &mut impl Transport,
        request: Request,
        polls: &mut u32,
    ) -> Option<Status> {
        let &mut State::Persistent { active: Some(active), .. } = self.requests.held(request)? else { return None };
        let status = match active {
            Request::COMPLETE => Status::EMPTY,
            active => self.await_fast(transport, active, polls)?,
        };
        if let Some(State::Persistent { active, .. }) = self.requests.get(request) {
            *active = None;
        }
        Some(status)
    }

    /// The fast path of any other wait: asks `find` at first and after each packet, and polls up to `polls` times.
    #[inline(always)]
    pub(crate) fn find_fast<T>(
        &mut self,
        transport: &mut impl Transport,
        mut polls: u32,
        mut find: impl FnMut(&mut Self) -> ControlFlow<Option<T>>,
    ) -> Option<T> {
        let mut found = find(self);
        while found.is_continue() && polls > 0 && self.gate.is_open() {
            polls -= 1;
            if transport.receive(self) {
                found = find(self);
            }
        }
        if !self.is_idle() {
            self.tend(transport);
        }
        found.break_value().flatten()
    }

    /// Takes in one packet and answers it, if any has come.
    #[inline(always)]
    pub(crate) fn receive_one(&mut self, transport: &mut impl Transport) -> bool {
        let has_come = transport.receive(self);
        if !self.is_idle() {
            self.tend(transport);
        }
        has_come
    }

    /// Whether a message is one to this process that a new receive would get, with no older one of either in the way.
    #[inline]
    pub(crate) fn would_match_own(
        &mut self,
        Destination { peer, envelope, .. }: Destination,
        pattern: Envelope,
    ) -> bool {
        peer == self.job.rank
            && pattern.accepts(envelope)
            && self.matcher.find_receive(envelope).is_none()
            && self.matcher.peek_message(pattern).is_none()
    }

    /// The fast path of a blocking receive: takes a message that has come whole, or else polls up to `polls` times, and
    /// copies one that comes first straight into the buffer. With `None`, the receive is as if it had not begun.
    #[inline(always)]
    pub(crate) fn catch(
        &mut self,
        transport: &mut impl Transport,
        pattern: Envelope,
        landing: &impl Landing,
        polls: u32,
    ) -> Option<Status> {
        if self.matcher.peek_message(pattern).is_some() {
            return self.land_arrival(transport, pattern, landing);
        }
        if self.matcher.has_posted(pattern.context) || self.leads.is_likely_for(landing.buffer().len()) {
            return None;
        }
        let mut catcher = Catcher { protocol: self, pattern, landing, is_first: true, caught: None };
        let mut warmer = None;
        for _ in 0..polls {
            if transport.receive(&mut catcher) {
                break;
            }
            warmer.get_or_insert_with(|| catcher.protocol.warmer_for(landing.buffer())).step();
        }
        let caught = catcher.caught;
        if !self.is_idle() {
            self.tend(transport);
        }
        caught
    }
}

struct Catcher<'a, L> {
    protocol: &'a mut Protocol,
    pattern: Envelope,
    landing: &'a L,
    /// A network may deliver several packets at once, and a later one must not overtake or overwrite the first.
    is_first: bool,
    caught: Option<Status>,
}

impl<L: Landing> Catcher<'_, L> {
    #[inline(always)]
    fn wants(&self, envelope: Envelope, payload: &impl Payload) -> bool {
        self.pattern.accepts(envelope) && payload.len() <= self.landing.buffer().len()
    }

    #[inline(always)]
    fn take(&mut self, envelope: Envelope, payload: &impl Payload) {
        // A torn message must leave no trace in a buffer that another sender's may yet come to.
        if self.pattern.source != ANY_SOURCE || payload.comes_whole() {
            self.landing.land(payload);
        }
        self.caught = (!payload.is_torn()).then(|| envelope.status(payload.len()));
    }

    #[inline(never)]
    fn deliver_other(&mut self, is_first: bool, header: Header, payload: &impl Payload) {
        match Packet::decode(header) {
            Packet::Synchronous(envelope, send) if is_first && self.wants(envelope, payload) => {
                self.take(envelope, payload);
                self.protocol.acknowledge(envelope, payload.len(), self.protocol.sender_of(envelope), send);
            }
            Packet::Rts(envelope) if is_first && self.pattern.accepts(envelope) => {
                Rts::read(payload, |rts, appendix| {
                    if rts.sender < self.protocol.job.size {
                        self.take_enclosed(envelope, rts, appendix);
                    }
                })
            }
            _ => self.protocol.deliver_any(header, payload),
        }
    }

    /// Takes the data of an RTS if that is enclosed, and otherwise leaves the RTS to the general path.
    fn take_enclosed(&mut self, envelope: Envelope, rts: Rts, appendix: Appendix<'_>) {
        let data = appendix.enclosure;
        if !self.protocol.is_like_eager(rts, appendix) || !self.wants(envelope, &data) {
            if appendix.lead.is_some() {
                self.protocol.leads.note_caught();
            }
            self.protocol.on_rts(envelope, rts, appendix);
        } else if self.protocol.claims.close(rts.sender, rts.ticket, Stage::Matched) {
            self.take(envelope, &data);
            self.protocol.acknowledge(envelope, rts.len, Some(rts.sender), rts.send);
        }
    }
}

impl<L: Landing> Sink for Catcher<'_, L> {
    #[inline(always)]
    fn deliver(&mut self, header: Header, payload: &impl Payload) {
        let is_first = std::mem::take(&mut self.is_first);
        match Packet::eager(header).filter(|_| is_first) {
            Some(envelope) if self.wants(envelope, payload) => self.take(envelope, payload),
            _ => self.deliver_other(is_first, header, payload),
        }
    }

    fn deliver_foreign(&mut self, sender: Peer, header: Header, payload: &[u8]) {
        self.protocol.deliver_foreign(sender, header, payload);
    }

    fn on_transfer(&mut self, token: Token, news: News) {
        self.protocol.on_transfer(token, news);
    }
}
