//! Packets over any [`Wire`].
//!
//! A wire delivers frames reliably, in any order. This layer drops those that lack the job's key, restores the order
//! of each sender's, and bounds what is on its way to a peer by credit that the peer returns as it consumes.

use std::collections::VecDeque;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use mpi_base::Result;
use mpi_base::peer::Peer;
use mpi_memory::{Buffer, Lent, Source};
use zerocopy::IntoBytes;

use super::directory::Directory;
use super::fault::{Fault, end_rank};
use super::flow::Flows;
use super::frame::{CONGESTED, CONTINUED, FLAG_BITS, PIECE, Prefix};
use super::transfers::Transfers;
use super::wire::{Event, MOST_PAYLOAD, Properties, Purpose, Wire};
use crate::bootstrap::Exchange;
use crate::deaths;
use crate::transport::direct::{Direction, News, Remote, Rma, Start, Tag, Tagging, Token};
use crate::transport::sleep::Rest;
use crate::transport::{ExposedMemory, Header, Payload, Sink, Traffic, Transport, Volume, Way, framing};

/// A target that serves puts and gets by polling is sent a frame this often, which is before it would sleep.
const ROUSING: Duration = Duration::from_millis(2);

/// The sleep beside a wire that cannot tell when it has work or room.
const NAP: Duration = Duration::from_micros(500);
/// That beside one that can. Some providers need a call now and then for their timers.
const REST: Duration = Duration::from_millis(20);

/// How long a wire has to hand back the buffers of its operations with a peer that has died.
const LETTING_GO: Duration = Duration::from_secs(10);

/// Packets in order and under flow control, over a wire that has neither.
pub(super) struct Wired {
    wire: Box<dyn Wire>,
    properties: Properties,
    directory: Directory,
    rank: Peer,
    /// The job's secret, which each frame carries.
    key: u64,
    flows: Flows,
    congested: bool,
    /// The most payload in one frame: a multiple of 64 bytes.
    piece: usize,
    /// The end of a packet whose first pieces have gone.
    unfinished: Option<(Peer, Header, Vec<u8>)>,
    /// The frames that have come while a send was waiting for room.
    arrived: VecDeque<Vec<u8>>,
    /// Declared after the wire, which may use their buffers until it has closed.
    transfers: Transfers,
    /// Whether the wire has refused the last thing that it was given. It does not tell when it has room again.
    refused: bool,
    /// Those of the wire, from the first sleep on.
    descriptors: Option<Vec<Arc<OwnedFd>>>,
    /// What has gone over it.
    pub traffic: Traffic,
}

/// Counts the packets that it passes on.
struct Counting<'a, S>(&'a mut S, &'a mut Volume);

impl<S: Sink> Sink for Counting<'_, S> {
    fn deliver(&mut self, header: Header, payload: &impl Payload) {
        self.1.count(payload.len());
        self.0.deliver(header, payload);
    }

    fn on_transfer(&mut self, token: Token, news: News) {
        self.0.on_transfer(token, news);
    }
}

impl Wired {
    pub fn new(wire: Box<dyn Wire>, directory: Directory, rank: Peer, key: u64) -> Self {
        let mut properties = wire.properties();
        if deaths::are_tolerated() && !properties.lets_go {
            // Chunks lend the wire no buffer of the program's.
            (properties.most_read, properties.tagging) = (0, None);
        }
        Self {
            wire,
            properties,
            directory,
            rank,
            key,
            flows: Flows::default(),
            congested: false,
            piece: (properties.longest_frame - Prefix::BYTES) / 64 * 64,
            unfinished: None,
            arrived: VecDeque::new(),
            transfers: Transfers::default(),
            refused: false,
            descriptors: None,
            traffic: Traffic::default(),
        }
    }

    /// Which library it uses.
    pub fn way(&self) -> Way {
        self.properties.way
    }

    pub fn rma(&self) -> Option<Rma> {
        self.properties.rma
    }

    pub fn expose_window(&mut self, memory: &Buffer) -> Option<ExposedMemory> {
        self.wire.expose(memory, Purpose::Window)
    }

    pub fn start_access(&mut self, place: Remote<'_>, direction: Direction, data: &Buffer, token: Token) -> Start {
        let start = self.transfers.start_access(&mut *self.wire, place, direction, data, token);
        let start = start.unwrap_or_else(|fault| fault.give_up(Some(self.directory)));
        if self.properties.emulates_rma && matches!(start, Start::Started(())) {
            let roused = &mut self.flows.of(place.peer).roused;
            if roused.is_none_or(|then| then.elapsed() > ROUSING) {
                *roused = Some(Instant::now());
                self.flows.owe(place.peer);
            }
        }
        start
    }

    /// It returns only if a death is the cause.
    #[cold]
    fn outlive<T: Default>(&mut self, fault: Fault) -> T {
        fault.outlive(Some(self.directory)).into_iter().for_each(|peer| self.lose(peer));
        T::default()
    }

    /// Polls the wire, and keeps any frames for later.
    fn poll_aside(&mut self) {
        let moved = self.wire.poll(&mut |event| match event {
            Event::Frame(frames) => self.arrived.push_back(frames.to_vec()),
            Event::Ended(id, ending) => self.transfers.end_piece(id, ending, &mut self.traffic),
        });
        if !moved.unwrap_or_else(|fault| self.outlive(fault)) {
            std::thread::yield_now();
        }
    }

    /// Sends one frame. One for a peer that has died counts as sent.
    fn transmit(&mut self, peer: Peer, flags: u32, header: Header, payload: Source<'_>) -> bool {
        let flow = self.flows.of(peer);
        if flow.is_lost {
            return true;
        }
        let prefix = Prefix {
            key: self.key,
            sender: self.rank,
            sequence: flow.next_sent,
            consumed: flow.cost_consumed,
            len_and_flags: (payload.len as u32) << FLAG_BITS | flags | if self.congested { CONGESTED } else { 0 },
            header,
        };
        let sent = self.wire.try_send(peer, Prefix::BYTES + payload.len, &mut |frame| {
            frame[..Prefix::BYTES].copy_from_slice(prefix.as_bytes());
            payload.read(&mut frame[Prefix::BYTES..]);
        });
        if let Ok(true) = sent {
            flow.note_sent(prefix.has(PIECE).then_some(payload.len));
        }
        self.refused = !sent.unwrap_or_else(|fault| self.outlive(fault));
        !self.refused
    }

    /// Sends a packet in pieces, as far as the wire takes them. Gives the bytes that are left, if any are.
    fn transmit_all<'a>(&mut self, peer: Peer, header: Header, mut rest: Source<'a>) -> Option<Source<'a>> {
        loop {
            let (piece, after) = rest.split_at(self.piece.min(rest.len));
            let flags = if after.len > 0 { PIECE | CONTINUED } else { PIECE };
            if !self.transmit(peer, flags, header, piece) {
                return Some(rest);
            }
            if after.len == 0 {
                return None;
            }
            rest = after;
        }
    }

    /// Sends the rest of a packet, as long as the wire soon has room for each piece. Once its send has returned, the
    /// program may compute for hours.
    #[cold]
    fn persist<'a>(&mut self, peer: Peer, header: Header, mut rest: Source<'a>) -> Option<Source<'a>> {
        let mut last_piece = Instant::now();
        while last_piece.elapsed() < self.wire.patience() {
            self.poll_aside();
            let before = rest.len;
            rest = self.transmit_all(peer, header, rest)?;
            if rest.len < before {
                last_piece = Instant::now();
            }
        }
        Some(rest)
    }

    /// Gives the wire the transfers, the credit and the ends of packets that wait for it.
    fn catch_up(&mut self) {
        let reading = |peer| {
            if self.properties.rouses_sender {
                self.flows.owe(peer);
            }
        };
        self.transfers.catch_up(&mut *self.wire, reading).unwrap_or_else(|fault| self.outlive(fault));
        let mut owed = std::mem::take(&mut self.flows.owed);
        owed.retain(|&peer| !self.transmit(peer, 0, Header::default(), Lent::new(&[]).source()));
        self.flows.owed = owed;
        if let Some((peer, header, mut bytes)) = self.unfinished.take()
            && let Some(left) = self.transmit_all(peer, header, Lent::new(&bytes).source()).map(|rest| rest.len)
        {
            bytes.drain(..bytes.len() - left);
            self.unfinished = Some((peer, header, bytes));
        }
    }

    fn has_backlog(&self) -> bool {
        !self.flows.owed.is_empty() || self.unfinished.is_some() || self.transfers.has_waiting()
    }

    /// Arms the wire. `None` if it has work.
    pub fn prepare_sleep(&mut self) -> Option<Rest> {
        if !self.arrived.is_empty() || !self.transfers.news.is_empty() {
            return None;
        }
        let descriptors =
            self.descriptors.get_or_insert_with(|| self.wire.descriptors().into_iter().map(Arc::new).collect()).clone();
        if descriptors.is_empty() && self.transfers.is_due() {
            return None;
        }
        let time = if descriptors.is_empty() || self.refused || self.has_backlog() { NAP } else { REST };
        (descriptors.is_empty() || self.wire.may_sleep()).then_some(Rest { descriptors: Some(descriptors), time })
    }

    /// Serves the wire while it waits for all ranks.
    pub fn linger(&mut self, exchange: &dyn Exchange) -> Result<()> {
        let wire = std::cell::RefCell::new(&mut self.wire);
        // A peer that is through the fence has closed, which is no failure.
        exchange.fence(Some(&|| while wire.borrow_mut().poll(&mut |_| {}).unwrap_or(false) {}))
    }
}

impl Transport for Wired {
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        let flow = self.flows.of(peer);
        (!flow.congested && !flow.is_lost).then_some(MOST_PAYLOAD)
    }

    fn set_congested(&mut self, congested: bool) {
        self.congested = congested;
    }

    fn chunk_size(&mut self, _: Peer) -> usize {
        self.piece
    }

    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        if self.unfinished.is_some() || !self.flows.of(peer).has_credit(payload.len, payload.len.div_ceil(self.piece)) {
            return false;
        }
        if let Some(rest) = self.transmit_all(peer, header, payload) {
            if rest.len == payload.len {
                return false;
            }
            if let Some(rest) = self.persist(peer, header, rest) {
                let mut bytes = vec![0; rest.len];
                rest.read(&mut bytes);
                self.unfinished = Some((peer, header, bytes));
            }
        }
        self.traffic.sent.count(payload.len);
        true
    }

    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        let mut take = |event: Event<'_>| match event {
            Event::Frame(mut frames) => {
                while let Ok((prefix, payload)) = framing::take::<Prefix>(&mut frames)
                    && prefix.key == self.key
                    && prefix.sender < self.directory.ranks
                {
                    self.flows.take(prefix, payload, &mut Counting(sink, &mut self.traffic.received));
                }
            }
            Event::Ended(id, ending) => self.transfers.end_piece(id, ending, &mut self.traffic),
        };
        let moved = match self.arrived.pop_front() {
            Some(frames) => {
                take(Event::Frame(&frames));
                Ok(true)
            }
            None => self.wire.poll(&mut take),
        };
        let moved = moved.unwrap_or_else(|fault| self.outlive(fault));
        if !self.has_backlog() {
            return moved;
        }
        self.catch_up();
        let has_news = !self.transfers.news.is_empty();
        self.transfers.news.drain(..).for_each(|(token, news)| sink.on_transfer(token, news));
        moved || has_news
    }

    fn lose(&mut self, peer: Peer) {
        if std::mem::replace(&mut self.flows.of(peer).is_lost, true) {
            return;
        }
        self.transfers.lose(peer);
        self.wire.lose(peer);
        let began = Instant::now();
        while self.transfers.has_under_way(peer) {
            if began.elapsed() > LETTING_GO {
                let advice = "Set KEEL_OFI_RENDEZVOUS=chunks.";
                end_rank(&format!(
                    "cannot get a buffer back from the network after rank {peer} has died.\n      {advice}"
                ));
            }
            self.poll_aside();
        }
        self.transfers.forget(peer);
    }

    fn expose(&mut self, _: Peer, data: &Buffer) -> Option<ExposedMemory> {
        (MOST_PAYLOAD < data.len() && self.properties.can_read(data))
            .then(|| self.wire.expose(data, Purpose::Message))?
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: Token) -> bool {
        let can = self.properties.can_read(into);
        if can && !self.flows.of(peer).is_lost {
            self.transfers.push_read(self.properties.best_read, peer, key, into, token);
            self.catch_up();
        }
        can
    }

    fn tagging(&mut self, _: Peer) -> Option<Tagging> {
        self.properties.tagging.filter(|_| self.directory.ranks <= Tag::MOST_RANKS)
    }

    fn start_tagged(&mut self, peer: Peer, direction: Direction, tag: Tag, data: &Buffer, token: Token) -> bool {
        if self.flows.of(peer).is_lost {
            return false;
        }
        let sender = if direction == Direction::Outward { self.rank } else { peer };
        let on_wire = (direction, peer, tag.on_wire(sender, self.key));
        self.transfers
            .start_tagged(&mut *self.wire, on_wire, tag, data, token)
            .unwrap_or_else(|fault| self.outlive(fault))
    }
}
