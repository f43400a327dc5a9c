//! What waits for room at each peer.

use std::collections::VecDeque;

use super::wire::{Offer, Packet};
use crate::request::Request;
use crate::transport::Peer;

#[derive(Clone, Copy)]
pub(super) enum Item {
    /// The next packets of a send.
    Send(Request),
    /// One packet, with the offer that it is about, if it needs one.
    Control(Packet, Option<Offer>),
}

#[derive(Default)]
pub(super) struct Outbox {
    queues: Vec<VecDeque<Item>>,
    /// The peers whose queues are not empty.
    pub busy: Vec<Peer>,
}

impl Outbox {
    #[inline(always)]
    pub fn is_clear(&self, peer: Peer) -> bool {
        self.busy.is_empty() || self.queues.get(peer as usize).is_none_or(VecDeque::is_empty)
    }

    /// Queues an item. Sends keep their order; a control packet goes first, so that it never waits for bulk data.
    pub fn push(&mut self, peer: Peer, item: Item) {
        if self.queues.len() <= peer as usize {
            self.queues.resize_with(peer as usize + 1, VecDeque::new);
        }
        let queue = &mut self.queues[peer as usize];
        if queue.is_empty() {
            self.busy.push(peer);
        }
        // Control packets do not pass each other, so that chunks come in the order in which receives were matched.
        match item {
            Item::Send(_) => queue.push_back(item),
            Item::Control(..) => queue.insert(queue.partition_point(|each| matches!(each, Item::Control(..))), item),
        }
    }

    pub fn front(&self, peer: Peer) -> Option<Item> {
        self.queues[peer as usize].front().copied()
    }

    /// Drops the first item. The caller takes a peer with none left off the busy list.
    pub fn pop(&mut self, peer: Peer) {
        self.queues[peer as usize].pop_front();
    }

    /// Takes a send out of its queue.
    pub fn remove(&mut self, peer: Peer, request: Request) {
        let queue = &mut self.queues[peer as usize];
        if let Some(index) = queue.iter().rposition(|item| matches!(item, Item::Send(each) if *each == request)) {
            queue.remove(index);
        }
        if queue.is_empty() {
            self.busy.retain(|&each| each != peer);
        }
    }
}
