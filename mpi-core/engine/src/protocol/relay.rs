//! The rendezvous whose data goes from one GPU of a host to another, and never through the host's memory.
//!
//! ```text
//! sender                                receiver
//!   |--- RTS, with the key of its slots --->| matched: opens them, if it has not yet
//!   |<-- CTS -------------------------------|
//!   | its GPU packs a piece into a slot     |
//!   |--- Piece ---------------------------->| its GPU unpacks that
//!   |<-- Returned --------------------------|
//! ```
//!
//! A *slot* is memory of Keel's own on the sender's GPU. So it does not matter how the user's was allocated, and no other
//! process keeps that from being freed. Several pieces are on their way at once. Each round asks whether the GPU's
//! copies have ended. A send ends when its last slot has been returned.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use mpi_base::Peer;
use mpi_memory::gpu::{SLOT, SLOTS};
use mpi_memory::{Buffer, Copying};

use super::Protocol;
use super::state::{State, Step};
use super::stream::{Course, Stream};
use super::wire::{Manner, Packet, Piece};
use crate::gate::Reason;
use crate::request::Request;

/// Shorter data is staged, which takes fewer crossings.
pub(super) const SHORTEST: usize = (64 << 10) + 1;
/// Other receivers may hold all slots, and stay out of MPI for any time. After this long a send goes in chunks instead.
const PATIENCE: Duration = Duration::from_millis(2);

/// A piece, from the start of its packing until its slot is returned.
struct Outward {
    /// Declared before the slot, so that it ends first.
    packing: Option<Copying>,
    slot: Buffer,
    send: Request,
    peer: Peer,
    piece: Piece,
}

/// A piece that is being unpacked.
struct Inward {
    unpacking: Option<Copying>,
    send: Request,
    peer: Peer,
    piece: Piece,
    len: usize,
}

/// The sends to one peer that have pieces with no slot yet.
struct Waiting {
    peer: Peer,
    sends: VecDeque<Request>,
    /// Since when it has had no slot, and none of its GPU's has been returned.
    starved: Option<Instant>,
}

#[derive(Default)]
pub(super) struct Relays {
    waiting: Vec<Waiting>,
    outward: Vec<Outward>,
    inward: Vec<Inward>,
}

impl Relays {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.waiting.is_empty() && self.outward.is_empty() && self.inward.is_empty()
    }

    fn pieces_for(&self, peer: Peer) -> usize {
        self.outward.iter().filter(|each| each.peer == peer).count()
    }

    /// Whether the next step needs no packet from a peer, but a GPU or time.
    fn is_busy(&self) -> bool {
        !self.inward.is_empty()
            || self.outward.iter().any(|each| each.packing.is_some())
            || self.waiting.iter().any(|each| self.pieces_for(each.peer) == 0)
    }

    /// Gives up the pieces of a peer that has died, once no GPU works on them.
    pub fn forget(&mut self, peer: Peer) {
        self.outward.retain(|each| each.peer != peer);
        self.inward.retain(|each| each.peer != peer);
    }
}

impl Protocol {
    /// Answers a matched RTS from this host, if its data can come in pieces.
    pub(super) fn accept_relay(&mut self, request: Request) -> bool {
        let Some(State::Receiving(incoming)) = self.requests.peek(request) else { return false };
        let sender = incoming.rts.sender;
        let can = self.job.near(sender).is_some()
            && incoming.wanted() > 0
            && incoming.target.buffer.slots_of(sender, &incoming.enclosure).is_some();
        if can {
            self.send_cts(request, Manner::Direct);
        }
        can
    }

    /// Has the first `len` bytes of a send go in pieces.
    pub(super) fn start_relay(&mut self, request: Request, receive: Request, len: usize) {
        let Some(State::Sending(send)) = self.requests.get(request) else { return };
        send.step = Step::Relaying { receive, sent: 0, len: len.min(send.data.len()) };
        let (peer, waiting) = (send.to.peer, &mut self.relays.waiting);
        match waiting.iter_mut().find(|each| each.peer == peer) {
            Some(waiting) => waiting.sends.push_back(request),
            None => waiting.push(Waiting { peer, sends: [request].into(), starved: None }),
        }
        self.gate.close(Reason::Replies);
    }

    /// Starts to pack the next piece for a peer, or passes on to its next send. False if it has to wait.
    fn pack(&mut self, waiting: &mut Waiting) -> bool {
        let Some(&request) = waiting.sends.front() else { return false };
        let (peer, is_served) = (waiting.peer, self.relays.pieces_for(waiting.peer) > 0);
        if let Some(State::Sending(send)) = self.requests.get(request)
            && let Step::Relaying { receive, sent, len } = send.step
            && send.to.peer == peer
        {
            if sent == len {
                self.end_send(request, false);
            } else if let Some((number, slot)) = send.data.lend_slot() {
                let piece = Piece { receive, index: (sent / SLOT) as u32, slot: number };
                let data = send.data.slice(sent, SLOT.min(len - sent));
                let packing = data.start_packing_into(&slot);
                self.relays.outward.push(Outward { packing, slot, send: request, peer, piece });
                (send.step, send.parts) = (Step::Relaying { receive, sent: sent + data.len(), len }, send.parts + 1);
                waiting.starved = None;
                return true;
            } else if is_served || waiting.starved.get_or_insert_with(Instant::now).elapsed() < PATIENCE {
                return false;
            } else {
                send.step = Step::Streaming(Stream { receive, unsent: sent..len, course: Course::Forwards });
                send.place = self.outbox.push_send(peer, request);
            }
        }
        waiting.sends.pop_front();
        true
    }

    /// Tells the receiver of a piece that has been packed. False if its send has failed.
    fn announce(&mut self, &Outward { send: request, peer, piece, .. }: &Outward) -> bool {
        let Some(State::Sending(send)) = self.requests.get(request) else { return false };
        let has_failed = matches!(send.step, Step::Ending { is_cancelled: true });
        match send.data.settle() {
            Ok(()) if !has_failed => {
                self.reply(peer, Packet::Piece(piece));
                return true;
            }
            Err(error) if !has_failed => self.break_off(request, piece.receive, error),
            _ => {}
        }
        self.on_part_sent(request);
        false
    }

    pub(super) fn on_piece(&mut self, piece: Piece) {
        let Some(State::Receiving(incoming)) = self.requests.get(piece.receive) else { return };
        let (peer, start, slot) = (incoming.rts.sender, piece.index as usize * SLOT, usize::from(piece.slot));
        let is_valid = slot < SLOTS && start < incoming.wanted() && usize::from(incoming.parts) < SLOTS;
        let into = &incoming.target.buffer;
        let Some(slots) = into.slots_of(peer, &incoming.enclosure).filter(|_| is_valid) else { return };
        let len = SLOT.min(incoming.wanted() - start);
        let unpacking = slots.slice(slot * SLOT, len).start_copy_to(&into.slice(start, len));
        incoming.parts += 1;
        self.relays.inward.push(Inward { unpacking, send: incoming.rts.send, peer, piece, len });
        self.gate.close(Reason::Replies);
    }

    pub(super) fn on_returned(&mut self, send: Request, slot: u8) {
        let is_it = |each: &Outward| each.send == send && each.piece.slot == slot && each.packing.is_none();
        if let Some(place) = self.relays.outward.iter().position(is_it) {
            let slot = self.relays.outward.remove(place).slot;
            for waiting in &mut self.relays.waiting {
                let next = waiting.sends.front().and_then(|&request| self.requests.peek(request));
                waiting.starved.take_if(|_| matches!(next, Some(State::Sending(send)) if send.data.is_beside(&slot)));
            }
            self.on_part_sent(send);
            self.gate.close(Reason::Replies);
            self.job.host.wake_own();
        }
    }

    /// Takes each step that is due. While a GPU works, it asks for the next round.
    #[inline(never)]
    pub(super) fn relay(&mut self) {
        let mut outward = std::mem::take(&mut self.relays.outward);
        outward.retain_mut(|each| each.packing.take_if(|it| it.has_ended()).is_none() || self.announce(each));
        self.relays.outward = outward;

        // The peers take turns, those with the fewest slots first.
        let mut waiting = std::mem::take(&mut self.relays.waiting);
        waiting.sort_by_key(|each| self.relays.pieces_for(each.peer));
        while waiting.iter_mut().fold(false, |has_moved, each| self.pack(each) | has_moved) {}
        waiting.retain(|each| !each.sends.is_empty());
        self.relays.waiting = waiting;

        let has_ended = |each: &mut Inward| each.unpacking.as_ref().is_none_or(Copying::has_ended);
        for Inward { unpacking, send, peer, piece, len } in
            self.relays.inward.extract_if(.., has_ended).collect::<Vec<_>>()
        {
            drop(unpacking);
            self.reply(peer, Packet::Returned { send, slot: piece.slot });
            if let Some(State::Receiving(incoming)) = self.requests.get(piece.receive) {
                incoming.parts -= 1;
            }
            self.count_received(piece.receive, len);
        }

        self.job.host.wake_own();
        if self.relays.is_busy() {
            self.gate.close(Reason::Replies);
        }
    }
}
