//! What waits for room at each peer.

use std::collections::VecDeque;

use mpi_base::Peer;
use mpi_fabric::transport::Header;
use smallvec::SmallVec;

use super::wire::Packet;
use crate::gate::{Gate, Reason};
use crate::request::Request;

/// The payload of a control packet.
pub type Enclosure = SmallVec<[u8; 64]>;

pub(super) enum Item<'a> {
    /// The next packets of a send.
    Send(Request),
    /// One packet that no request waits for.
    Control(Header, &'a [u8]),
}

/// Where a send stands in its peer's queue: how many came before it.
#[derive(Clone, Copy, Default)]
pub(super) struct Place(usize);

/// Control packets go first, so that they never wait for bulk data. Neither kind passes its own: messages must not
/// overtake each other, and a stream of chunks must not starve behind those that come later.
#[derive(Default)]
struct Queue {
    control: VecDeque<(Header, Enclosure)>,
    /// `None` is the gap that a send has left. The first and the last are no gaps.
    sends: VecDeque<Option<Request>>,
    /// The place of the first send.
    first: usize,
}

impl Queue {
    #[inline(always)]
    fn is_empty(&self) -> bool {
        self.control.is_empty() && self.sends.is_empty()
    }

    fn remove(&mut self, Place(place): Place) {
        self.sends[place - self.first] = None;
        while self.sends.back() == Some(&None) {
            self.sends.pop_back();
        }
        while self.sends.front() == Some(&None) {
            self.sends.pop_front();
            self.first += 1;
        }
    }
}

pub(super) struct Outbox {
    queues: Vec<Queue>,
    /// The peers whose queues are not empty.
    busy: Vec<Peer>,
    gate: Gate,
}

impl Outbox {
    pub fn new(gate: Gate) -> Self {
        Self { queues: Vec::new(), busy: Vec::new(), gate }
    }

    pub fn busy(&self) -> &[Peer] {
        &self.busy
    }

    /// Takes a peer whose queue is empty off the busy list. The last one gets its place.
    pub fn release(&mut self, place: usize) {
        self.busy.swap_remove(place);
        self.gate.set(Reason::Backlog, !self.busy.is_empty());
    }

    #[inline(always)]
    pub fn is_clear(&self, peer: Peer) -> bool {
        self.busy.is_empty() || self.queues.get(peer as usize).is_none_or(Queue::is_empty)
    }

    /// The queue of a peer that is about to get an item.
    fn open(&mut self, peer: Peer) -> &mut Queue {
        if self.queues.len() <= peer as usize {
            self.queues.resize_with(peer as usize + 1, Queue::default);
        }
        let queue = &mut self.queues[peer as usize];
        if queue.is_empty() {
            self.busy.push(peer);
            self.gate.close(Reason::Backlog);
        }
        queue
    }

    #[inline(always)]
    pub fn push_control(&mut self, peer: Peer, packet: Packet, payload: Enclosure) {
        self.open(peer).control.push_back((packet.encode(), payload));
    }

    pub fn push_send(&mut self, peer: Peer, request: Request) -> Place {
        let queue = self.open(peer);
        queue.sends.push_back(Some(request));
        Place(queue.first + queue.sends.len() - 1)
    }

    pub fn front(&self, peer: Peer) -> Option<Item<'_>> {
        let queue = &self.queues[peer as usize];
        match queue.control.front() {
            Some((header, payload)) => Some(Item::Control(*header, payload)),
            None => queue.sends.front().copied().flatten().map(Item::Send),
        }
    }

    /// Drops the first item. The caller takes a peer with none left off the busy list.
    pub fn pop(&mut self, peer: Peer) {
        let queue = &mut self.queues[peer as usize];
        if queue.control.pop_front().is_none() {
            queue.remove(Place(queue.first));
        }
    }

    /// Drops all that waits for a peer.
    pub fn clear(&mut self, peer: Peer) {
        self.queues.get_mut(peer as usize).into_iter().for_each(|queue| *queue = Queue::default());
        self.busy.retain(|&each| each != peer);
        self.gate.set(Reason::Backlog, !self.busy.is_empty());
    }

    /// Takes a send out of its queue.
    pub fn remove(&mut self, peer: Peer, place: Place) {
        let queue = &mut self.queues[peer as usize];
        queue.remove(place);
        if queue.is_empty() {
            self.busy.retain(|&each| each != peer);
            self.gate.set(Reason::Backlog, !self.busy.is_empty());
        }
    }
}
