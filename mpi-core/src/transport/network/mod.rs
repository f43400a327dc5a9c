//! The transport between hosts, over any [`Wire`].
//!
//! A wire delivers frames reliably, in any order. This layer drops those that lack the job's key, restores the order
//! of each sender's, and bounds what is on its way to a peer by credit that the peer returns as it consumes.

pub(crate) mod choice;
mod directory;
mod frame;
pub(crate) mod ofi;
pub(crate) mod portals;
pub(crate) mod sleep;
#[cfg(test)]
mod tests;
mod watch;
mod wire;

use std::collections::{HashMap, VecDeque};

use directory::Directory;
use frame::Prefix;
use watch::Watch;
use wire::{Event, Fault, MOST_PAYLOAD, Wire};

use super::{Exposure, Header, Peer, Sink, Transport};
use crate::buffer::{Buffer, Source};
use crate::{Result, runtime};

/// The most that may be on its way to one peer. A frame costs its payload and `FRAME_COST`.
const WINDOW: u32 = 1 << 20;
const FRAME_COST: u32 = 256;
/// Longer transfers go as chunks, since not every provider's counts are as wide as it says.
const MOST_READ: usize = 1 << 30;

/// The state of the traffic with one peer, made on first use. Counts wrap.
#[derive(Default)]
struct Flow {
    next_sent: u32,
    cost_sent: u32,
    cost_acknowledged: u32,
    congested: bool,
    next_expected: u32,
    cost_consumed: u32,
    cost_reported: u32,
    /// Packets that have overtaken an earlier one, by their number.
    early: HashMap<u32, (Header, Vec<u8>)>,
}

/// The flows, and the peers that are owed credit.
#[derive(Default)]
struct Flows {
    by_peer: Vec<Option<Box<Flow>>>,
    owed: Vec<Peer>,
}

impl Flows {
    fn of(&mut self, peer: Peer) -> &mut Flow {
        if self.by_peer.len() <= peer as usize {
            self.by_peer.resize_with(peer as usize + 1, || None);
        }
        self.by_peer[peer as usize].get_or_insert_default()
    }

    fn take(&mut self, prefix: Prefix, payload: &[u8], sink: &mut impl Sink) {
        let flow = self.of(prefix.sender);
        // Credit may come out of order too, and cannot exceed what was sent.
        if prefix.consumed.wrapping_sub(flow.cost_acknowledged) <= flow.cost_sent.wrapping_sub(flow.cost_acknowledged) {
            (flow.cost_acknowledged, flow.congested) = (prefix.consumed, prefix.congested);
        }
        match prefix.sequence.map(|sequence| (sequence, sequence.wrapping_sub(flow.next_expected))) {
            Some((_, 0)) => {
                flow.consume(prefix.header, payload, sink);
                while let Some((header, payload)) =
                    (!flow.early.is_empty()).then(|| flow.early.remove(&flow.next_expected)).flatten()
                {
                    flow.consume(header, &payload, sink);
                }
            }
            Some((sequence, ahead)) if ahead <= WINDOW / FRAME_COST => {
                _ = flow.early.insert(sequence, (prefix.header, payload.to_vec()))
            }
            _ => {}
        }
        if flow.cost_consumed.wrapping_sub(flow.cost_reported) >= WINDOW / 4 && !self.owed.contains(&prefix.sender) {
            self.owed.push(prefix.sender);
        }
    }
}

impl Flow {
    fn consume(&mut self, header: Header, payload: &[u8], sink: &mut impl Sink) {
        sink.deliver(header, &payload);
        self.next_expected = self.next_expected.wrapping_add(1);
        self.cost_consumed = self.cost_consumed.wrapping_add(payload.len() as u32 + FRAME_COST);
    }
}

struct Read {
    peer: Peer,
    key: Box<[u8]>,
    into: Buffer,
    token: u32,
}

pub(crate) struct Network {
    wire: Box<dyn Wire>,
    directory: Directory,
    rank: Peer,
    key: u64,
    flows: Flows,
    congested: bool,
    /// Those that the wire has had no room for.
    reads: VecDeque<Read>,
    /// Whether the wire has refused the last thing that it was given. It does not tell when it has room again.
    refused: bool,
    watch: Option<Watch>,
}

impl Network {
    fn new(wire: Box<dyn Wire>, directory: Directory, rank: Peer, key: u64) -> Self {
        let (flows, reads) = Default::default();
        Self { wire, directory, rank, key, flows, congested: false, reads, refused: false, watch: None }
    }

    /// A network that fails ends the job: the messages in it are lost.
    fn fail(&self, Fault { peer, cause }: Fault) -> ! {
        let whom = peer.map_or("the network".into(), |peer| self.directory.describe(peer));
        let advice = "That rank may have died, or the network between the hosts may be down.";
        runtime::abort(1, &format!("{} cannot reach {whom}: {cause}.\n      {advice}", runtime::whereabouts()))
    }

    fn transmit(&mut self, peer: Peer, packet: Option<(Header, Source<'_>)>) -> bool {
        let (flow, len) = (self.flows.of(peer), packet.map_or(0, |(_, payload)| payload.len));
        let cost = if packet.is_some() { len as u32 + FRAME_COST } else { 0 };
        if flow.cost_sent.wrapping_sub(flow.cost_acknowledged) + cost > WINDOW {
            return false;
        }
        let (sequence, header) = packet.map(|(header, _)| (flow.next_sent, header)).unzip();
        let header = header.unwrap_or_default();
        let prefix =
            Prefix { sender: self.rank, sequence, consumed: flow.cost_consumed, congested: self.congested, header };
        let sent = self.wire.try_send(peer, Prefix::BYTES + len, &mut |frame| {
            prefix.encode(self.key, frame);
            packet.inspect(|(_, payload)| payload.read(&mut frame[Prefix::BYTES..]));
        });
        if let Ok(true) = sent {
            flow.next_sent = flow.next_sent.wrapping_add(packet.is_some().into());
            (flow.cost_sent, flow.cost_reported) = (flow.cost_sent.wrapping_add(cost), flow.cost_consumed);
        }
        self.refused = !sent.unwrap_or_else(|fault| self.fail(fault));
        !self.refused
    }

    /// Gives the wire the credit and the reads that wait for it.
    fn catch_up(&mut self) {
        let mut owed = std::mem::take(&mut self.flows.owed);
        owed.retain(|&peer| !self.transmit(peer, None));
        self.flows.owed = owed;
        while let Some(Read { peer, key, into, token }) = self.reads.front() {
            if !self.wire.start_read(*peer, key, into, *token).unwrap_or_else(|fault| self.fail(fault)) {
                break;
            }
            self.reads.pop_front();
        }
    }

    fn has_backlog(&self) -> bool {
        !self.flows.owed.is_empty() || !self.reads.is_empty()
    }

    /// Serves the wire until all ranks have come to close theirs: a peer may yet need its last frame sent again.
    pub fn close(mut self) -> Result<()> {
        let wire = std::cell::RefCell::new(&mut self.wire);
        // A peer that is through the fence has closed, which is no failure.
        self.directory.exchange.fence(Some(&|| while wire.borrow_mut().poll(&mut |_| {}).unwrap_or(false) {}))
    }
}

impl Transport for Network {
    #[inline(never)]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        (!self.flows.of(peer).congested).then_some(MOST_PAYLOAD)
    }

    fn set_congested(&mut self, congested: bool) {
        self.congested = congested;
    }

    fn chunk_size(&mut self, _: Peer) -> usize {
        MOST_PAYLOAD
    }

    #[inline(never)]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        self.transmit(peer, Some((header, payload)))
    }

    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        let moved = self.wire.poll(&mut |event| match event {
            Event::Frame(frame) => {
                if let Some((prefix, payload)) = Prefix::decode(frame, self.key, self.directory.ranks) {
                    self.flows.take(prefix, payload, sink);
                }
            }
            Event::Read(token) => sink.read_done(token),
        });
        if self.has_backlog() {
            self.catch_up();
        }
        moved.unwrap_or_else(|fault| self.fail(fault))
    }

    fn expose(&mut self, _: Peer, data: &Buffer) -> Option<Exposure> {
        (MOST_PAYLOAD < data.len() && data.len() <= MOST_READ).then(|| self.wire.expose(data))?
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: u32) -> bool {
        let can = self.wire.can_read(into.len());
        if can {
            self.reads.push_back(Read { peer, key: key.into(), into: into.clone(), token });
            self.catch_up();
        }
        can
    }
}
