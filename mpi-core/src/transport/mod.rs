//! Moving bytes between processes. Nothing here knows of MPI.

pub(crate) mod shm;

use crate::buffer::{Buffer, Source};

/// A process, by a dense number that this process gives it.
pub(crate) type Peer = u32;

/// The fixed part of a packet, which the transport does not read.
pub(crate) type Header = [u64; 2];

/// The bytes of a packet that is being received.
pub(crate) trait Payload {
    fn len(&self) -> usize;

    /// Gives the bytes in order, each piece with its offset. All pieces but the last are multiples of 64 bytes.
    fn for_each_piece(&self, take: impl FnMut(usize, &[u8]));
}

impl Payload for &[u8] {
    #[inline]
    fn len(&self) -> usize {
        <[u8]>::len(self)
    }

    #[inline]
    fn for_each_piece(&self, mut take: impl FnMut(usize, &[u8])) {
        take(0, self);
    }
}

/// What packets are handed to.
pub(crate) trait Sink {
    fn deliver(&mut self, header: Header, payload: &impl Payload);
}

/// Reliable packets, in order between each pair of processes.
pub(crate) trait Transport {
    /// The longest payload that the peer is now willing to get unasked; `None` while it has too many of those.
    fn eager_limit(&mut self, peer: Peer) -> Option<usize>;

    /// Tells the peers whether this process has too much unexpected data.
    fn set_congested(&mut self, congested: bool);

    /// The payload in each packet of a long transfer.
    fn chunk_size(&self, peer: Peer) -> usize;

    /// Sends a packet if there is room for it now. It never receives.
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool;

    /// Delivers one packet, if one has come.
    fn receive(&mut self, sink: &mut impl Sink) -> bool;

    /// Asks to be woken when there is room to send to the peer.
    fn await_room(&mut self, peer: Peer);

    /// Whether to [`pull`](Self::pull) from the peer rather than wait for it to send.
    fn prefers_pull(&mut self, peer: Peer) -> bool;

    /// Whether the peer's memory can be read at all.
    fn can_pull(&mut self, peer: Peer) -> bool;

    /// Fills `into`, which lies in a row, from the peer's memory with no help from the peer.
    fn pull(&mut self, peer: Peer, address: u64, into: &Buffer) -> bool;
}
