//! Long messages, which go from the sender's buffer into the receiver's with no copy of ours.
//!
//! The first bytes follow the offer unasked, and so cover the time in which the receiver asks for the rest. If no receive
//! is posted yet, a few such beginnings are kept; any other is dropped, and asked for again.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use mpi_base::Guarded;
use mpi_base::peer::Peer;
use mpi_memory::Buffer;

use crate::transport::ExposedMemory;
use crate::transport::direct::Token;

/// How many bytes follow an offer.
pub(super) const AHEAD: usize = 256 << 10;
/// How many beginnings are kept.
const MOST_EARLY: usize = 4;

/// A long message: the rank at the other end, and its number among those of its sender.
pub(super) type Name = (Peer, u64);

/// The buffers that peers may ask for.
#[derive(Default)]
pub(super) struct Exposures {
    last: u64,
    open: Arc<Guarded<HashMap<Name, Buffer>>>,
}

impl Exposures {
    /// Also gives the number, which is the key.
    pub fn open(&mut self, peer: Peer, data: &Buffer) -> (u64, ExposedMemory) {
        self.last += 1;
        let name = (peer, self.last);
        self.open.lock().insert(name, data.clone());
        let closing = scopeguard::guard(self.open.clone(), move |open| _ = open.lock().remove(&name));
        (self.last, ExposedMemory { key: self.last.to_le_bytes().into(), _registration: Box::new(closing) })
    }

    /// `None` once its send has ended. That never happens within a call of the transport, nor may the buffer outlast one.
    pub fn get(&self, name: Name) -> Option<Buffer> {
        self.open.lock().get(&name).cloned()
    }
}

struct Read {
    into: Buffer,
    filled: usize,
    token: Token,
}

/// The beginning of a message that nobody reads yet.
struct Early {
    name: Name,
    promised: usize,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Reads {
    open: HashMap<Name, Read>,
    /// The newest first.
    early: VecDeque<Early>,
    /// The tokens and lengths of those that are done.
    pub ended: Vec<(Token, usize)>,
}

impl Reads {
    /// Notes that so many bytes of a message come unasked.
    pub fn expect(&mut self, name: Name, promised: usize) {
        self.early.truncate(MOST_EARLY - 1);
        self.early.push_front(Early { name, promised, bytes: Vec::new() });
    }

    /// Gives the first byte that has to be asked for, if any has.
    pub fn start(&mut self, name: Name, into: &Buffer, token: Token) -> Option<usize> {
        let early = self.early.iter().position(|early| early.name == name).and_then(|at| self.early.remove(at));
        self.open.insert(name, Read { into: into.clone(), filled: 0, token });
        let promised = early.map_or(0, |early| {
            self.take(name, 0, &early.bytes);
            early.promised
        });
        (promised < into.len()).then_some(promised)
    }

    /// Drops the messages of a peer that has died.
    pub fn forget(&mut self, peer: Peer) {
        self.open.retain(|name, _| name.0 != peer);
        self.early.retain(|early| early.name.0 != peer);
    }

    /// Whether a message is read already.
    pub fn is_open(&self, name: Name) -> bool {
        self.open.contains_key(&name)
    }

    /// Where up to `len` bytes from `start` on belong, if they are just those that a read lacks next.
    pub fn place(&self, name: Name, start: usize, len: usize) -> Option<Buffer> {
        let read = self.open.get(&name).filter(|read| read.filled == start)?;
        Some(read.into.slice(start, len.min(read.into.len() - start)))
    }

    /// Notes that some bytes have been written to their [`place`](Self::place).
    pub fn advance(&mut self, name: Name, len: usize) {
        let Some(read) = self.open.get_mut(&name) else { return };
        read.filled += len;
        if read.filled == read.into.len() {
            self.ended.push((read.token, read.filled));
            self.open.remove(&name);
        }
    }

    /// Takes in bytes from `start` on, as far as they are wanted.
    pub fn take(&mut self, name: Name, start: usize, bytes: &[u8]) {
        if let Some(filled) = self.open.get(&name).map(|read| read.filled) {
            let fresh = filled.checked_sub(start).and_then(|known| bytes.get(known..)).unwrap_or_default();
            if let Some(place) = self.place(name, filled, fresh.len()) {
                place.write(&fresh[..place.len()]);
                self.advance(name, place.len());
            }
        } else if let Some(early) = self.early.iter_mut().find(|it| it.name == name && it.bytes.len() == start) {
            early.bytes.reserve_exact(early.promised - start);
            early.bytes.extend_from_slice(&bytes[..bytes.len().min(early.promised - start)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded::config(500))]

        #[test]
        fn a_read_is_filled_whenever_it_starts(
            promised in 0..=50usize, before in 0..=50usize, wanted in 1..=100usize, others in 0..6u64, piece in 1..40usize,
        ) {
            let (name, data, mut reads) = ((1, 9), Vec::from_iter(0..100), Reads::default());
            let feed = |reads: &mut Reads, range: std::ops::Range<usize>| {
                range.clone().step_by(piece).for_each(|at| reads.take(name, at, &data[at..range.end.min(at + piece)]));
            };
            reads.expect(name, promised);
            feed(&mut reads, 0..before.min(promised));
            (0..others).for_each(|other| reads.expect((2, other), 50));
            let into = Buffer::scratch(wanted).unwrap();
            let asked = reads.start(name, &into, 7);
            feed(&mut reads, before.min(promised)..promised);
            asked.into_iter().for_each(|from| feed(&mut reads, from..wanted));
            prop_assert_eq!((&reads.ended[..], &into.to_vec().unwrap()[..]), (&[(7, wanted)][..], &data[..wanted]));
        }
    }
}
