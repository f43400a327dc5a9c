//! The chunks of a rendezvous, on the sender's side.
//!
//! Programs walk their arrays upwards. So of data that does not fit the cache, the end is what the sender still has there,
//! and the start is what the receiver needs first. Within a host such data goes backwards, behind any lead:
//!
//! ```text
//! │ lead │ 4th chunk │ 3rd chunk │ 2nd chunk │ 1st chunk │
//! ```

use std::ops::Range;

use mpi_base::{Peer, Result};
use mpi_fabric::transport::Transport;
use mpi_memory::Buffer;

use super::wire::Packet;
use crate::request::Request;

/// A core's own cache holds about this much of a message. So it is also the most that a sender copies
/// at the risk of its being dropped.
pub(super) const FITS_CACHE: usize = 1 << 20;
/// Chunks begin at multiples of this, so that none splits a value which is to be combined.
const GRAIN: usize = 64;
/// Sparse data takes a line of the cache for each few bytes, so it goes in smaller chunks.
const SPARSE_CHUNK: usize = 8 << 10;
/// Unpacking between them would push the rest out of the cache.
const SPARSE_CHUNKS_IN_A_ROW: usize = 16;

/// The order and the size of a send's chunks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Course {
    Forwards,
    Backwards,
    SparseBackwards,
}

/// What is left of a send that has been asked for chunks.
#[derive(Clone)]
pub(super) struct Stream {
    pub receive: Request,
    pub unsent: Range<usize>,
    pub course: Course,
}

impl Course {
    /// Whether so many contiguous bytes go backwards, unless their receiver objects.
    pub fn may_reverse(len: usize) -> bool {
        len > FITS_CACHE
    }

    /// For the first `len` bytes of some data, to a rank of this host that takes them in any order.
    pub fn within_host(data: &Buffer, len: usize) -> Self {
        match data.address() {
            Some(_) if Self::may_reverse(len) => Self::Backwards,
            None if data.is_sparse() => Self::SparseBackwards,
            _ => Self::Forwards,
        }
    }
}

impl Stream {
    /// Sends the next chunk or few, if there is room. It fails if the data is on a GPU that does.
    #[inline]
    pub fn advance(&mut self, transport: &mut impl Transport, peer: Peer, data: &Buffer) -> Result<()> {
        let (size, count) = match self.course {
            Course::Forwards | Course::Backwards => (transport.chunk_size(peer), 1),
            Course::SparseBackwards => (SPARSE_CHUNK, SPARSE_CHUNKS_IN_A_ROW),
        };
        for _ in 0..count {
            let Range { start, end } = self.unsent;
            let (chunk, rest) = match self.course {
                _ if start == end => break,
                Course::Forwards => {
                    let cut = start + size.min(end - start).min(data.prepare(start)?);
                    (start..cut, cut..end)
                }
                Course::Backwards | Course::SparseBackwards => {
                    // The size may change from one chunk to the next.
                    let cut = start + (end - start).saturating_sub(size).next_multiple_of(GRAIN);
                    (cut..end, start..cut)
                }
            };
            let header = Packet::Chunk { receive: self.receive, start: chunk.start }.encode();
            if !transport.try_send(peer, header, data.source(chunk.start, chunk.len())) {
                break;
            }
            self.unsent = rest;
        }
        Ok(())
    }
}
