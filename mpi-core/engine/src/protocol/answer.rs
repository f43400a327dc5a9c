//! The receiver's answer to an RTS that it has matched: it asks for the data, or fetches that itself.

use mpi_fabric::transport::Transport;
use mpi_memory::Buffer;

use super::Protocol;
use super::single_copy::Mover;
use super::state::{Incoming, State};
use super::stream::Course;
use super::token::Errand;
use super::wire::{Lead, Manner, Packet, Rts};
use crate::request::Request;

impl Protocol {
    /// Answers the RTS packets that have been matched.
    pub(super) fn answer_matched(&mut self, transport: &mut impl Transport) {
        let mut matched = std::mem::take(&mut self.matched);
        for request in matched.drain(..) {
            let Some(State::Receiving(incoming)) = self.requests.peek(request) else { continue };
            let (rts, len) = (incoming.rts, incoming.wanted());
            if self.faults.is_dead(rts.sender) && incoming.enclosure.len() != rts.len {
                self.requests.complete(request, self.cut_short(incoming.envelope));
                continue;
            }
            if let Some(offer) = self.offer_in(&rts) {
                self.accept_offer(transport, request, offer);
                self.job.host.wake_own();
                continue;
            }
            if self.take_at_hand(incoming) {
                self.on_fetched(request);
                self.job.host.wake_own();
                continue;
            }
            if incoming.target.buffer.is_on_gpu() && self.accept_relay(request) {
                continue;
            }
            let Some(State::Receiving(incoming)) = self.requests.peek(request) else { continue };
            let into = incoming.target.contiguous().filter(|_| len > 0 && !incoming.enclosure.is_empty());
            let token = Errand::Read(request).token();
            if into
                .is_some_and(|into| transport.start_read(rts.sender, &incoming.enclosure, &into.slice(0, len), token))
            {
                continue;
            }
            let take = |bytes: &[u8]| incoming.target.take(0, &bytes);
            if rts.address != 0 && transport.read_in_place(rts.sender, rts.address, len, take) {
                self.on_fetched(request);
                self.job.host.wake_own();
                continue;
            }
            // The copies to a GPU are few only if the chunks come in order.
            let is_in_order = incoming.target.buffer.is_on_gpu() && rts.ticket.is_some() && Course::may_reverse(len);
            let is_faster = incoming.suits_kernel()
                && self.single_copy.is_for(len, self.claims.in_use() > 0)
                && transport.can_pull(rts.sender);
            let fetches = len == 0 || is_faster;
            if fetches && self.fetch(transport, request) {
                continue;
            }
            let lead = if is_in_order { None } else { self.leads.assign(rts, request) };
            let manner = match lead {
                Some(_) => Manner::AfterLead,
                None if is_in_order => Manner::InOrder,
                None => Manner::Chunks,
            };
            self.reply(rts.sender, Packet::Cts { send: rts.send, receive: request, len, manner });
            if !fetches && rts.address != 0 && rts.ticket.is_some() && lead != Some(Lead::Whole) {
                self.allow_fetch(request);
            }
        }
        self.matched = matched;
    }

    /// Has the data of a receive fetched if its sender falls silent.
    fn allow_fetch(&mut self, request: Request) {
        if self.unanswered.len() == self.unanswered.capacity() {
            self.unanswered.retain(|&each| matches!(self.requests.get(each), Some(State::Receiving(_))));
            self.unanswered.reserve(self.unanswered.len());
        }
        if let Some(State::Receiving(incoming)) = self.requests.get(request) {
            incoming.may_fetch = true;
            self.unanswered.push(request);
        }
    }

    /// Takes in the data of a matched RTS, if that encloses it or comes from this very process.
    fn take_at_hand(&self, incoming: &Incoming) -> bool {
        let Incoming { rts, enclosure, target, .. } = incoming;
        if enclosure.len() == rts.len {
            target.take(0, &&enclosure[..]);
            return true;
        }
        match self.requests.peek(rts.send) {
            Some(State::Sending(send)) if rts.sender == self.job.rank && send.to.peer == rts.sender => {
                target.copy_from(&send.data)
            }
            _ => false,
        }
    }

    /// Reads the rest of the data of a matched RTS from its sender's memory, and ends the transfer if that works.
    fn fetch(&mut self, transport: &mut impl Transport, request: Request) -> bool {
        let Some(State::Receiving(incoming)) = self.requests.get(request) else { return false };
        let (rts, end) =
            (incoming.rts, incoming.wanted().saturating_sub(incoming.received.saturating_sub(incoming.front)));
        let pull = |start: usize, into: &Buffer| transport.pull(rts.sender, rts.address + start as u64, into);
        let timed = if incoming.suits_kernel() { end.saturating_sub(incoming.front) } else { 0 };
        let fetched = self.single_copy.time(Mover::Kernel, timed, || incoming.target.fill(incoming.front, end, pull));
        if fetched {
            self.on_fetched(request);
            self.job.host.wake_own();
        }
        fetched
    }

    pub(super) fn on_fetched(&mut self, request: Request) {
        if let Some(State::Receiving(incoming)) = self.requests.get(request) {
            let rts = incoming.rts;
            self.reply(rts.sender, Packet::Fin { send: rts.send });
            self.end_transfer(request);
        }
    }

    /// Asks for the data that is still with the sender: as chunks, or by the direct way that its RTS offers.
    pub(super) fn send_cts(&mut self, request: Request, manner: Manner) {
        if let Some(State::Receiving(incoming)) = self.requests.get(request) {
            let (rts, len) = (incoming.rts, incoming.wanted());
            self.reply(rts.sender, Packet::Cts { send: rts.send, receive: request, len, manner });
        }
    }

    /// Fetches the data that senders have left unsent. True if there was any.
    pub(crate) fn fetch_from_absent(&mut self, transport: &mut impl Transport) -> bool {
        let (mut unanswered, mut any) = (std::mem::take(&mut self.unanswered), false);
        unanswered.retain(|&request| {
            let Some(State::Receiving(incoming)) = self.requests.get(request) else { return false };
            let Rts { sender, ticket, .. } = incoming.rts;
            // Another receive may have the number by now.
            if !incoming.may_fetch || !transport.can_pull(sender) {
                return false;
            }
            if !self.claims.begin_move(sender, ticket) {
                return true;
            }
            any = true;
            if !self.fetch(transport, request) {
                // The sender may have met the claim, and gone to sleep.
                self.claims.pause(sender, ticket);
                self.send_cts(request, Manner::Chunks);
            }
            false
        });
        self.unanswered = unanswered;
        self.tend(transport) | any
    }
}
