//! What the network transport needs of libfabric or Portals.

use std::net::IpAddr;
use std::os::fd::OwnedFd;
use std::time::Duration;

use mpi_base::peer::Peer;
use mpi_memory::Buffer;

use super::directory::Directory;
use super::fault::Fault;
use super::frame::Prefix;
use crate::transport::direct::{Direction, Remote, Rma, Start, Tagging};
use crate::transport::{ExposedMemory, Way};

pub(super) const MOST_PAYLOAD: usize = 64 << 10;
pub(super) const LONGEST_FRAME: usize = Prefix::BYTES + MOST_PAYLOAD;

/// A provider of libfabric that a host has.
pub(super) struct Offer {
    pub provider: String,
    /// The network that it would be used on.
    pub fabric: String,
    pub is_hardware: bool,
}

pub(super) enum Event<'a> {
    /// One frame, or a batch of them end to end.
    Frame(&'a [u8]),
    /// The operation with this id has ended.
    Ended(u64, Ending),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Done,
    /// A read has read nothing, since its memory could not be registered.
    Unread,
    /// A fault follows.
    Failed,
}

/// What a wire does with a buffer of the user's.
#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    /// A read of a piece of a message. It may yet end as [`Ending::Unread`].
    Fetch(Remote<'a>),
    /// A put or a get.
    Access(Direction, Remote<'a>),
    /// A send or a receive, with the peer and the provider's tag.
    Tagged(Direction, Peer, u64),
}

impl Operation<'_> {
    pub fn peer(self) -> Peer {
        match self {
            Self::Fetch(Remote { peer, .. }) | Self::Access(_, Remote { peer, .. }) | Self::Tagged(_, peer, _) => peer,
        }
    }
}

/// Whom exposed memory serves.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// A receiver, which reads it.
    Message,
    /// Origins, which read it and write it.
    Window,
}

/// What a wire is, and what it can do. Nothing changes once it is connected.
#[derive(Clone, Copy)]
pub(super) struct Properties {
    pub way: Way,
    /// The IP address that its frames come to, if they come to one.
    pub ip: Option<IpAddr>,
    /// The longest frame that arrives with no further call of its sender's. Longer packets go in pieces.
    pub longest_frame: usize,
    /// The longest message that a receiver reads; zero if none is read.
    pub most_read: usize,
    /// Whether such a read may have a GPU's memory at either end.
    pub reaches_gpus: bool,
    /// A longer read is faster in pieces of this size.
    pub best_read: usize,
    /// Whether a frame must go with each piece of a read, since the rank that has the data would otherwise sleep.
    pub rouses_sender: bool,
    /// Which messages go by tagged send and receive.
    pub tagging: Option<Tagging>,
    /// Whether it is known to hand back the buffers of its operations with a peer that has died.
    pub lets_go: bool,
    /// Which puts and gets go by RMA.
    pub rma: Option<Rma>,
    /// Whether those move only while their target polls, which sees no event for them.
    pub emulates_rma: bool,
}

impl Properties {
    /// Whether a message can be read from or into a buffer.
    pub fn can_read(&self, buffer: &Buffer) -> bool {
        buffer.len() <= self.most_read && (self.reaches_gpus || !buffer.is_on_gpu())
    }

    /// Those of a wire that only sends frames.
    pub fn new(way: Way, longest_frame: usize) -> Self {
        Self {
            way,
            ip: None,
            longest_frame,
            most_read: 0,
            reaches_gpus: false,
            best_read: usize::MAX,
            rouses_sender: false,
            tagging: None,
            lets_go: false,
            rma: None,
            emulates_rma: false,
        }
    }
}

/// Reliable frames, in any order. No call waits for a peer.
pub(super) trait Wire: Send {
    fn properties(&self) -> Properties;

    /// What peers need in order to send here.
    fn address(&self) -> Result<Vec<u8>, Fault>;

    /// Called once all addresses are published, and perhaps again.
    fn connect(&mut self, directory: Directory) -> Result<(), Fault>;

    /// Sends `len` bytes that `fill` writes, if there is room now.
    fn try_send(&mut self, peer: Peer, len: usize, fill: &mut dyn FnMut(&mut [u8])) -> Result<bool, Fault>;

    /// Whether it expects to take a frame of any length before it is polled again.
    fn has_room(&self) -> bool {
        true
    }

    /// For how long it is worth polling for room, which then comes with no call of any peer's.
    fn patience(&self) -> Duration {
        Duration::ZERO
    }

    /// Moves operations along, and hands on one event at most. True if anything ended.
    fn poll(&mut self, take: &mut dyn FnMut(Event<'_>)) -> Result<bool, Fault>;

    /// Descriptors of which one becomes readable when there is work, once `may_sleep` has agreed; or none.
    fn descriptors(&self) -> Vec<OwnedFd> {
        Vec::new()
    }

    fn may_sleep(&mut self) -> bool {
        true
    }

    /// Drops what it holds for a peer that has died, and asks for the operations that wait for that to end.
    fn lose(&mut self, _peer: Peer) {}

    /// Opens memory to peers, if it can.
    fn expose(&mut self, _memory: &Buffer, _purpose: Purpose) -> Option<ExposedMemory> {
        None
    }

    /// Starts an operation that its properties allow, if there is room now. `data` stays valid until its event. Only a
    /// read or a write is ever refused.
    fn start(&mut self, operation: Operation<'_>, _data: &Buffer, _id: u64) -> Result<Start, Fault> {
        Err(Fault::new(operation.peer(), "this network carries nothing but frames"))
    }
}
