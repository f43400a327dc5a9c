//! The rendezvous whose data goes by a provider's tagged send and receive.
//!
//! ```text
//! sender                      receiver
//!   |--- RTS, with an offer ---->|
//!   |=== head ==================>| matched: posts a receive for each part
//!   |<-- CTS, or FIN if the head is all that it wants
//!   |=== tail ==================>| or chunks, where the tail cannot go straight into the buffer
//! ```
//!
//! The *head* follows the RTS unasked, so a message takes no more crossings than the provider's own. It cannot be taken
//! back, and providers differ in what they make of a short buffer. So every head is received whole and once: into the
//! user's buffer if it can be, and otherwise into a *bounce* buffer. A send ends once it has been answered and the
//! provider has let go of its parts.

use std::collections::HashMap;

use mpi_base::{Peer, report};
use mpi_fabric::transport::Transport;
use mpi_fabric::transport::direct::{Direction, HEAD_NUMBER_BITS, MOST_HEADS, Tag};
use mpi_memory::Buffer;

use super::Protocol;
use super::state::{State, Step};
use super::token::Errand;
use super::wire::{Manner, Offer, Packet, Rts};
use crate::gate::Reason;
use crate::request::Request;

/// Shorter data goes in a packet or two, which is faster.
const SHORTEST: usize = (64 << 10) + 1;
/// For how many rounds a head may block its stream. The call that has met its RTS is often about to return, and the next
/// one then posts its receive, which saves a copy.
const PATIENCE: u8 = 8;

/// The numbers of the heads whose sends have not ended.
#[derive(Default)]
pub(super) struct HeadNumbers {
    live: Vec<u32>,
    last: u32,
}

impl HeadNumbers {
    /// What the next RTS would offer for some data, if that is to go by tags.
    pub fn offer(&self, transport: &mut impl Transport, peer: Peer, data: &Buffer) -> Option<Offer> {
        data.address().filter(|_| data.len() >= SHORTEST)?;
        let tagging = transport.tagging(peer).filter(|tagging| data.len() <= tagging.longest)?;
        let has_head = self.live.len() < MOST_HEADS && transport.eager_limit(peer).is_some();
        let mut numbers = (self.last + 1..).map(|number| number % (1 << HEAD_NUMBER_BITS));
        let number = numbers.find(|number| !self.live.contains(number))?;
        Some(Offer { number, head: if has_head { data.len().min(tagging.head) } else { 0 }, blocks: tagging.blocks })
    }

    /// Starts the head of a send, whose RTS has gone with an offer that has one.
    pub fn send(&mut self, transport: &mut impl Transport, peer: Peer, offer: Offer, data: &Buffer, send: Request) {
        self.live.push(offer.number);
        self.last = offer.number;
        let (head, token) = (data.slice(0, offer.head), Errand::Send(send).token());
        transport.start_tagged(peer, Direction::Outward, Tag::Head(offer.number), &head, token);
    }

    pub fn retire(&mut self, offer: Option<Offer>) {
        if let Some(Offer { number, head: 1.., .. }) = offer {
            self.live.retain(|&each| each != number);
        }
    }
}

/// A head whose receive has been started, and that has not been handed over.
struct Head {
    len: usize,
    /// Without one, it goes straight into the user's buffer.
    bounce: Option<Buffer>,
    fate: Fate,
}

#[derive(Clone, Copy)]
enum Fate {
    /// No receive has matched its message.
    Early {
        has_come: bool,
    },
    For(Request),
    /// Its send has been cancelled.
    Dropped,
}

/// A tagged operation that a packet has called for.
struct Due {
    peer: Peer,
    direction: Direction,
    tag: Tag,
    data: Buffer,
    errand: Errand,
}

/// What the protocol has of this way, beside the state of each request.
#[derive(Default)]
pub(super) struct Tagged {
    pub numbers: HeadNumbers,
    /// By their senders and numbers.
    heads: HashMap<(Peer, u32), Head>,
    /// The transport is busy while it delivers a packet, so these start in [`Protocol::tend`].
    due: Vec<Due>,
    /// The heads that block their streams, with their senders.
    blocking: Vec<(Peer, Offer)>,
    /// The rounds for which the first of those has done so.
    rounds_blocked: u8,
}

/// The stream of packets would stop at a head that has nowhere to go.
fn bounce_for(sender: Peer, len: usize) -> Buffer {
    Buffer::scratch(len).unwrap_or_else(|cause| {
        report::abort(1, &format!("{} cannot take in a message from rank {sender}: {cause}.", report::whereabouts()))
    })
}

impl Protocol {
    /// What an RTS offers, if it has come over the network.
    pub(super) fn offer_in(&self, rts: &Rts) -> Option<Offer> {
        Offer::from_bits(rts.address).filter(|offer| offer.head <= rts.len && self.job.near(rts.sender).is_none())
    }

    /// Has a head received: into `place`, or else into a bounce buffer.
    fn receive_head(
        &mut self,
        sender: Peer,
        Offer { number, head: len, .. }: Offer,
        place: Option<Buffer>,
        fate: Fate,
    ) {
        let (data, bounce) = match place {
            Some(place) => (place, None),
            None => {
                let bounce = bounce_for(sender, len);
                (bounce.clone(), Some(bounce))
            }
        };
        self.tagged.heads.insert((sender, number), Head { len, bounce, fate });
        let (tag, errand) = (Tag::Head(number), Errand::Head(sender, number));
        self.tagged.due.push(Due { peer: sender, direction: Direction::Inward, tag, data, errand });
    }

    /// Notes the head of a message that no receive has matched, if it holds up the packets behind it.
    pub(super) fn note_unmatched(&mut self, rts: &Rts) {
        if let Some(offer @ Offer { head: 1.., blocks: true, .. }) = self.offer_in(rts) {
            self.tagged.blocking.push((rts.sender, offer));
            self.gate.close(Reason::Replies);
        }
    }

    /// Counts a round, and takes in the heads that block once it has waited long enough for their receives.
    pub(super) fn unblock(&mut self) {
        if self.tagged.blocking.is_empty() {
            self.tagged.rounds_blocked = 0;
        } else if self.tagged.rounds_blocked < PATIENCE {
            self.tagged.rounds_blocked += 1;
            self.gate.close(Reason::Replies);
        } else {
            for (sender, offer) in std::mem::take(&mut self.tagged.blocking) {
                self.receive_head(sender, offer, None, Fate::Early { has_come: false });
                self.unexpected_bytes += offer.head;
            }
            // That may have congested it.
            self.gate.close(Reason::Replies);
        }
    }

    /// Decides what becomes of a head. It goes into `place` if there is one, unless it has been kept.
    fn settle_head(&mut self, sender: Peer, offer: Offer, place: Option<Buffer>, fate: Fate) {
        let Some(head) = self.tagged.heads.get_mut(&(sender, offer.number)) else {
            self.tagged.blocking.retain(|(peer, each)| (*peer, each.number) != (sender, offer.number));
            return self.receive_head(sender, offer, place, fate);
        };
        let Fate::Early { has_come } = head.fate else { return };
        head.fate = fate;
        self.unexpected_bytes -= head.len;
        // That may have relieved it.
        self.gate.close(Reason::Replies);
        if has_come {
            self.on_head(sender, offer.number);
        }
    }

    /// Lets the sender of a cancelled RTS get rid of its head.
    pub(super) fn drop_head(&mut self, rts: &Rts) {
        if let Some(offer @ Offer { head: 1.., .. }) = self.offer_in(rts) {
            self.settle_head(rts.sender, offer, None, Fate::Dropped);
            self.gate.close(Reason::Replies);
        }
    }

    /// Answers a matched RTS that has an offer.
    pub(super) fn accept_offer(&mut self, transport: &mut impl Transport, request: Request, offer: Offer) {
        let Some(State::Receiving(incoming)) = self.requests.get(request) else { return };
        let (Rts { sender, send, .. }, len) = (incoming.rts, incoming.wanted());
        let into = incoming.target.plain().cloned();
        let tail = into.as_ref().filter(|_| len > offer.head).map(|into| into.slice(offer.head, len - offer.head));
        incoming.parts = u8::from(offer.head > 0) + u8::from(tail.is_some());
        match tail {
            Some(tail) => {
                let (tag, token) = (Tag::Tail(request.to_bits()), Errand::Tail(request).token());
                if transport.start_tagged(sender, Direction::Inward, tag, &tail, token) {
                    self.send_cts(request, Manner::Direct);
                }
            }
            None if len > offer.head => self.send_cts(request, Manner::Chunks),
            None => self.reply(sender, Packet::Fin { send }),
        }
        if offer.head > 0 {
            let place = into.filter(|_| len >= offer.head).map(|into| into.slice(0, offer.head));
            self.settle_head(sender, offer, place, Fate::For(request));
        } else if len == 0 {
            self.end_transfer(request);
        }
    }

    /// Gives up the heads that no receive has been posted for, since their network closes.
    pub(crate) fn forget_heads(&mut self) {
        self.tagged.blocking.clear();
        self.tagged.due.clear();
    }

    /// Gives up the heads and the tails of a peer that has died.
    pub(super) fn forget_heads_of(&mut self, peer: Peer) {
        self.tagged.blocking.retain(|&(sender, _)| sender != peer);
        self.tagged.due.retain(|due| due.peer != peer);
        for (_, head) in self.tagged.heads.extract_if(|&(sender, _), _| sender == peer) {
            self.unexpected_bytes -= if matches!(head.fate, Fate::Early { .. }) { head.len } else { 0 };
        }
        // That may have relieved it.
        self.gate.close(Reason::Replies);
    }

    /// Starts the operations that packets have called for.
    pub(super) fn start_due(&mut self, transport: &mut impl Transport) {
        for Due { peer, direction, tag, data, errand } in self.tagged.due.drain(..) {
            transport.start_tagged(peer, direction, tag, &data, errand.token());
        }
    }

    /// Has the tail of a send go to the receive that is posted for it, which wants `len` bytes in all.
    pub(super) fn send_tail(&mut self, request: Request, receive: Request, len: usize) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        let Some(Offer { head, .. }) = send.offer.filter(|offer| offer.head < len && len <= send.data.len()) else {
            return;
        };
        (send.step, send.parts) = (Step::Ending { is_cancelled: false }, send.parts + 1);
        let (tag, data) = (Tag::Tail(receive.to_bits()), send.data.slice(head, len - head));
        let due = Due { peer: send.to.peer, direction: Direction::Outward, tag, data, errand: Errand::Send(request) };
        self.tagged.due.push(due);
        self.gate.close(Reason::Replies);
    }

    pub(super) fn on_part_sent(&mut self, request: Request) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        send.parts -= 1;
        if let Step::Ending { is_cancelled } = send.step {
            self.end_send(request, is_cancelled);
        }
    }

    pub(super) fn on_head(&mut self, sender: Peer, number: u32) {
        let name = (sender, number);
        if let Some(Head { fate: Fate::Early { has_come }, .. }) = self.tagged.heads.get_mut(&name) {
            *has_come = true;
        } else if let Some(Head { len, bounce, fate: Fate::For(request) }) = self.tagged.heads.remove(&name)
            && let Some(State::Receiving(incoming)) = self.requests.get(request)
        {
            let len = len.min(incoming.wanted());
            if let Some(bounce) = bounce {
                incoming.target.take_buffer(0, &bounce.slice(0, len));
            }
            incoming.parts -= 1;
            self.count_received(request, len);
        }
    }

    pub(super) fn on_tail(&mut self, request: Request) {
        let Some(State::Receiving(incoming)) = self.requests.get(request) else { return };
        incoming.parts -= 1;
        let len = incoming.wanted() - Offer::from_bits(incoming.rts.address).map_or(0, |offer| offer.head);
        self.count_received(request, len);
    }
}
