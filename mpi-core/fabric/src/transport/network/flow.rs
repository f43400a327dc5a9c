//! The order and the credit of the frames between this rank and each peer.

use std::collections::HashMap;
use std::time::Instant;

use mpi_base::peer::Peer;

use super::frame::{CONGESTED, CONTINUED, PIECE, Prefix};
use super::wire::MOST_PAYLOAD;
use crate::transport::Sink;

/// The most that may be on its way to one peer. A frame costs its payload and `FRAME_COST`.
pub(super) const WINDOW: u32 = 1 << 20;
/// A provider holds even the shortest frame in a buffer of many KiB until it is received.
const FRAME_COST: u32 = 4096;

/// The state of the traffic with one peer, made on first use. Counts wrap.
#[derive(Default)]
pub(super) struct Flow {
    pub next_sent: u32,
    cost_sent: u32,
    cost_acknowledged: u32,
    pub congested: bool,
    /// Whether the peer has died.
    pub is_lost: bool,
    next_expected: u32,
    pub cost_consumed: u32,
    cost_reported: u32,
    /// Frames that have overtaken an earlier one, by their number.
    early: HashMap<u32, (Prefix, Vec<u8>)>,
    /// The first pieces of a packet.
    partial: Vec<u8>,
    /// When the peer was last sent a frame only so that it goes on serving puts and gets.
    pub roused: Option<Instant>,
}

impl Flow {
    fn in_flight(&self) -> u32 {
        self.cost_sent.wrapping_sub(self.cost_acknowledged)
    }

    pub fn has_credit(&self, len: usize, frames: usize) -> bool {
        self.in_flight() + len as u32 + frames.max(1) as u32 * FRAME_COST <= WINDOW
    }

    /// Notes a frame that has gone, with the length of its payload unless it held only credit.
    pub fn note_sent(&mut self, len: Option<usize>) {
        self.cost_reported = self.cost_consumed;
        if let Some(len) = len {
            self.next_sent = self.next_sent.wrapping_add(1);
            self.cost_sent = self.cost_sent.wrapping_add(len as u32 + FRAME_COST);
        }
    }

    fn consume(&mut self, prefix: Prefix, payload: &[u8], sink: &mut impl Sink) {
        self.next_expected = self.next_expected.wrapping_add(1);
        self.cost_consumed = self.cost_consumed.wrapping_add(payload.len() as u32 + FRAME_COST);
        if !prefix.has(CONTINUED) && self.partial.is_empty() {
            return sink.deliver(prefix.header, &payload);
        }
        self.partial.reserve_exact(MOST_PAYLOAD - self.partial.len());
        self.partial.extend_from_slice(&payload[..payload.len().min(MOST_PAYLOAD - self.partial.len())]);
        if !prefix.has(CONTINUED) {
            sink.deliver(prefix.header, &&std::mem::take(&mut self.partial)[..]);
        }
    }

    fn take(&mut self, prefix: Prefix, payload: &[u8], sink: &mut impl Sink) {
        // Credit may come out of order too, and cannot exceed what was sent.
        if prefix.consumed.wrapping_sub(self.cost_acknowledged) <= self.in_flight() {
            self.cost_acknowledged = prefix.consumed;
            self.congested = prefix.has(CONGESTED);
        }
        if !prefix.has(PIECE) {
            return;
        }
        let ahead = prefix.sequence.wrapping_sub(self.next_expected);
        if ahead == 0 {
            self.consume(prefix, payload, sink);
        } else if ahead <= WINDOW / FRAME_COST {
            self.early.insert(prefix.sequence, (prefix, payload.to_vec()));
        }
        while !self.early.is_empty()
            && let Some((prefix, payload)) = self.early.remove(&self.next_expected)
        {
            self.consume(prefix, &payload, sink);
        }
    }
}

#[derive(Default)]
pub(super) struct Flows {
    by_peer: Vec<Option<Box<Flow>>>,
    /// The peers that are owed a frame, which carries their credit.
    pub owed: Vec<Peer>,
}

impl Flows {
    pub fn of(&mut self, peer: Peer) -> &mut Flow {
        if self.by_peer.len() <= peer as usize {
            self.by_peer.resize_with(peer as usize + 1, || None);
        }
        self.by_peer[peer as usize].get_or_insert_default()
    }

    /// Takes in a frame, and delivers the packets that it completes.
    pub fn take(&mut self, prefix: Prefix, payload: &[u8], sink: &mut impl Sink) {
        let flow = self.of(prefix.sender);
        flow.take(prefix, payload, sink);
        if flow.cost_consumed.wrapping_sub(flow.cost_reported) >= WINDOW / 4 {
            self.owe(prefix.sender);
        }
    }

    pub fn owe(&mut self, peer: Peer) {
        if !self.owed.contains(&peer) {
            self.owed.push(peer);
        }
    }
}
