//! The transport over TCP: a connection for each pair of ranks that talk. It needs no library.
//!
//! A stream is in order and has its own flow control, so a packet is one frame and one system call. Read the modules in
//! this order.
//!
//! | Module | What it holds |
//! |---|---|
//! | `frame` | What a connection carries |
//! | `door` | Taking calls |
//! | `links` | The connections |
//! | `backlog` | What has yet to be sent |
//! | `long` | Long messages |
//! | `sending`, `receiving` | The two directions |

mod backlog;
mod door;
mod frame;
mod links;
mod long;
mod receiving;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use backlog::Backlog;
use door::Door;
use frame::{Kind, MOST_PAYLOAD, Prefix};
use links::Links;
use long::{Exposures, Reads};
use mpi_base::peer::Peer;
use mpi_base::{Result, open_files};
use mpi_memory::{Buffer, Source};
use sending::Batch;

use super::batch::pace::Pace;
use super::directory::Directory;
use super::fault::Fault;
use super::interface::Interfaces;
use crate::bootstrap::Exchange;
use crate::transport::direct::Token;
use crate::transport::sleep::Rest;
use crate::transport::{ExposedMemory, Header, Sink, Traffic, Transport, Way};

pub(super) struct Tcp {
    rank: Peer,
    key: u64,
    interfaces: Interfaces,
    /// What a peer needs in order to call.
    pub address: String,
    /// Once all addresses are published.
    pub directory: Option<Directory>,
    door: Door,
    links: Links,
    is_congested: bool,
    pub traffic: Traffic,

    backlog: Backlog,
    pace: Pace,
    batch: Option<Batch>,
    exposures: Exposures,
    /// The peers that may have something to be sent, and room for it.
    busy: VecDeque<Peer>,
    /// How much has been sent since all links were looked at.
    unheard: usize,
    /// Where a frame is put together.
    packed: Vec<u8>,

    reads: Reads,
    /// The links that the poller has named, and that have yet to be read.
    readable: VecDeque<usize>,
    /// The one that may have whole frames.
    unfinished: Option<usize>,
    /// When the poller was last asked in spite of a favourite link.
    polled: Instant,
    /// For how many more steps the beginning of a long message is left unread, since its receive may be about to come.
    delay: u32,
    /// Memory for input that no link has now.
    spare: Option<Box<[u8]>>,
}

impl Tcp {
    pub fn open(interfaces: Interfaces, key: u64, rank: Peer, ranks: u32) -> io::Result<Self> {
        let _prepared = open_files::prepare();
        let ((listener, address), links) = (interfaces.listen()?, Links::new(ranks)?);
        Ok(Self {
            door: Door::new(listener, &links.poller, key, rank, ranks)?,
            rank,
            key,
            interfaces,
            address,
            directory: None,
            links,
            is_congested: false,
            traffic: Traffic::default(),
            backlog: Backlog::default(),
            pace: Pace::default(),
            batch: None,
            exposures: Exposures::default(),
            busy: VecDeque::new(),
            unheard: 0,
            packed: Vec::new(),
            reads: Reads::default(),
            readable: VecDeque::new(),
            unfinished: None,
            polled: Instant::now(),
            delay: 0,
            spare: None,
        })
    }

    fn directory(&self) -> Result<Directory, Fault> {
        self.directory.ok_or_else(|| Fault::new(None, "the ranks have not met yet"))
    }

    #[inline(always)]
    fn or_fail<T: Default>(&mut self, outcome: Result<T, Fault>) -> T {
        outcome.unwrap_or_else(|fault| {
            self.outlive(fault);
            T::default()
        })
    }

    #[cold]
    fn outlive(&mut self, fault: Fault) {
        if fault.peer.is_none() {
            fault.give_up(self.directory);
        }
        fault.outlive(self.directory).into_iter().for_each(|peer| self.lose(peer));
    }

    pub fn way(&self) -> Way {
        Way::Tcp
    }

    /// `None` if it has work.
    pub fn prepare_sleep(&mut self) -> Option<Rest> {
        let outcome = self.links.end_streak().map_err(|cause| Fault::new(None, cause));
        self.or_fail(outcome);
        let has_input = self.unfinished.is_some() || !self.readable.is_empty() || !self.reads.ended.is_empty();
        let has_output = self.batch.is_some() || !self.busy.is_empty() || self.unheard > sending::MOST_UNHEARD;
        let rest = Rest { descriptors: Some(vec![self.links.poller.clone()]), time: Duration::MAX };
        (!has_input && !has_output).then_some(rest)
    }

    /// Waits for all ranks. Meanwhile the backlog's thread sends what they still lack.
    pub fn linger(&mut self, exchange: &dyn Exchange) -> Result<()> {
        exchange.fence(None)
    }
}

impl Transport for Tcp {
    #[inline]
    fn eager_limit(&mut self, peer: Peer) -> Option<usize> {
        self.links.partner(peer).is_none_or(|partner| !partner.is_congested).then_some(MOST_PAYLOAD)
    }

    fn set_congested(&mut self, congested: bool) {
        self.is_congested = congested;
        let news = Prefix::new(Kind::Congestion, [congested.into(), 0], 0);
        for peer in self.links.peers() {
            let outcome = self.tell(peer, news);
            self.or_fail(outcome);
        }
    }

    fn chunk_size(&mut self, _: Peer) -> usize {
        MOST_PAYLOAD
    }

    #[inline]
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool {
        let outcome = self.send(peer, header, payload);
        let has_gone = self.or_fail(outcome);
        if has_gone {
            self.traffic.sent.count(payload.len);
        }
        has_gone
    }

    #[inline]
    fn receive(&mut self, sink: &mut impl Sink) -> bool {
        let outcome = self.step(sink);
        self.or_fail(outcome)
    }

    fn lose(&mut self, peer: Peer) {
        self.links.lose(peer);
        self.backlog.forget(peer);
        self.reads.forget(peer);
        self.batch.take_if(|batch| batch.peer == peer);
    }

    fn expose(&mut self, peer: Peer, data: &Buffer) -> Option<ExposedMemory> {
        (data.len() > MOST_PAYLOAD && data.address().is_some()).then(|| {
            let (number, exposure) = self.exposures.open(peer, data);
            self.links.partner(peer).into_iter().for_each(|partner| partner.offered = Some(number));
            exposure
        })
    }

    fn start_read(&mut self, peer: Peer, key: &[u8], into: &Buffer, token: Token) -> bool {
        let Some(number) = into.address().and(key.try_into().ok()).map(u64::from_le_bytes) else { return false };
        if let Some(start) = self.reads.start((peer, number), into, token) {
            let outcome = self.tell(peer, Prefix::new(Kind::Ask, [number, into.len() as u64], start));
            self.or_fail(outcome);
        }
        true
    }
}
