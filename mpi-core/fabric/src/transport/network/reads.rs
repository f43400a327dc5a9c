//! The reads of peers' memory that are under way, each in as many pieces as its wire likes.

use std::collections::{HashMap, VecDeque};

use mpi_base::peer::Peer;
use mpi_memory::Buffer;

use super::fault::Fault;
use super::wire::{Remote, Start, Wire};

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
    /// Whether a piece has been refused. The rest are then passed over.
    is_refused: bool,
}

/// How a read has ended. None of its pieces is under way any more.
pub(super) enum End {
    /// With its length.
    Filled(u32, usize),
    Refused(u32),
}

#[derive(Default)]
pub(super) struct Reads {
    by_token: HashMap<u32, Read>,
    /// The token of each piece that may start, once the wire has room.
    waiting: VecDeque<u32>,
    /// The reads that have ended, and that the protocol has yet to hear of.
    pub ended: Vec<End>,
}

impl Reads {
    pub fn push(&mut self, best_read: usize, peer: Peer, key: &[u8], into: &Buffer, token: u32) {
        let unfinished = into.len().div_ceil(best_read);
        let read = Read { peer, key: key.into(), into: into.clone(), started: 0, unfinished, is_refused: false };
        self.by_token.insert(token, read);
        self.waiting.extend(std::iter::repeat_n(token, unfinished.min(DEPTH)));
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty() || !self.ended.is_empty()
    }

    /// Starts as many pieces as the wire takes, and tells `begun` the peer of each.
    pub fn start(&mut self, wire: &mut dyn Wire, best_read: usize, mut begun: impl FnMut(Peer)) -> Result<(), Fault> {
        while let Some(&token) = self.waiting.front() {
            if let Some(Read { peer, key, into, started, is_refused, .. }) = self.by_token.get_mut(&token) {
                let piece = into.slice(*started, best_read.min(into.len() - *started));
                let from = Remote { peer: *peer, key, offset: *started };
                match if *is_refused { Start::Refused } else { wire.start_read(from, &piece, token)? } {
                    Start::NoRoom => break,
                    Start::Started => {
                        *started += piece.len();
                        begun(*peer);
                    }
                    Start::Refused => self.end_piece(token, false),
                }
            }
            self.waiting.pop_front();
        }
        Ok(())
    }

    /// Notes a piece that has come, or that has been refused.
    pub fn end_piece(&mut self, token: u32, has_come: bool) {
        let Some(read) = self.by_token.get_mut(&token) else { return };
        read.unfinished -= 1;
        read.is_refused |= !has_come;
        self.waiting.extend((read.unfinished >= DEPTH).then_some(token));
        if read.unfinished == 0 {
            self.ended.push(if read.is_refused { End::Refused(token) } else { End::Filled(token, read.into.len()) });
            self.by_token.remove(&token);
        }
    }
}
