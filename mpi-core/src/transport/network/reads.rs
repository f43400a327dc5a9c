//! The reads of peers' memory that are under way, each in as many pieces as its wire likes.

use std::collections::{HashMap, VecDeque};

use super::wire::{Fault, Remote, Wire};
use crate::buffer::Buffer;
use crate::transport::Peer;

/// The most pieces of one read that are under way, so that a long one leaves room for others.
const DEPTH: usize = 4;

struct Read {
    peer: Peer,
    key: Box<[u8]>,
    into: Buffer,
    /// The bytes that the wire has been asked for.
    started: usize,
    /// The pieces that have yet to come.
    unfinished: usize,
}

#[derive(Default)]
pub(super) struct Reads {
    by_token: HashMap<u32, Read>,
    /// The token of each piece that may start, once the wire has room.
    waiting: VecDeque<u32>,
}

impl Reads {
    pub fn push(&mut self, wire: &dyn Wire, peer: Peer, key: &[u8], into: &Buffer, token: u32) {
        let unfinished = into.len().div_ceil(wire.best_read());
        self.by_token.insert(token, Read { peer, key: key.into(), into: into.clone(), started: 0, unfinished });
        self.waiting.extend(std::iter::repeat_n(token, unfinished.min(DEPTH)));
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Starts as many pieces as the wire takes.
    pub fn start(&mut self, wire: &mut dyn Wire) -> Result<(), Fault> {
        while let Some(&token) = self.waiting.front() {
            if let Some(Read { peer, key, into, started, .. }) = self.by_token.get_mut(&token) {
                let piece = into.slice(*started, wire.best_read().min(into.len() - *started));
                if !wire.start_read(Remote { peer: *peer, key, offset: *started }, &piece, token)? {
                    break;
                }
                *started += piece.len();
            }
            self.waiting.pop_front();
        }
        Ok(())
    }

    /// Notes a piece that has come. True if it is the last of its read.
    pub fn finish_piece(&mut self, token: u32) -> bool {
        let Some(read) = self.by_token.get_mut(&token) else { return false };
        read.unfinished -= 1;
        self.waiting.extend((read.unfinished >= DEPTH).then_some(token));
        read.unfinished == 0 && self.by_token.remove(&token).is_some()
    }
}
