//! What a connection between two ranks carries.

use mpi_base::digest;
use mpi_base::peer::Peer;
use zerocopy::{FromBytes, Immutable, IntoBytes, TryFromBytes, try_transmute};

use crate::transport::{Header, framing};

pub(super) const MOST_PAYLOAD: usize = 64 << 10;

/// What a frame is, and so what its header holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u32)]
pub(super) enum Kind {
    /// A caller's first frame: its password and its rank.
    Hello,
    /// The sender has left the connection that it had made, and goes on here.
    Resume,
    /// The only kind with a payload.
    Packet,
    /// Whether the sender has too much unexpected data.
    Congestion,
    /// The next packet offers a long message, whose first bytes follow unasked: its number, and how many.
    Ahead,
    /// Asks for a long message: its number, and the end of the bytes. They begin at the prefix's `len`.
    Ask,
    /// The number of a long message, and where in it the `len` bytes begin that follow the frame.
    Data,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Prefix {
    pub len: u32,
    kind: u32,
    pub header: Header,
}

impl Prefix {
    pub const BYTES: usize = size_of::<Self>();

    pub fn new(kind: Kind, header: Header, len: usize) -> Self {
        Self { len: len as u32, kind: kind as u32, header }
    }

    /// A wrong listener learns nothing from it that would open another door.
    pub fn hello(key: u64, from: Peer, to: Peer) -> Self {
        Self::new(Kind::Hello, [digest((key, "tcp", from, to)), from.into()], 0)
    }

    pub fn kind(&self) -> Option<Kind> {
        try_transmute!(self.kind).ok()
    }
}

impl framing::Prefix for Prefix {
    #[inline]
    fn payload_len(&self) -> Option<usize> {
        match self.kind()? {
            Kind::Packet => Some(self.len as usize).filter(|&len| len <= MOST_PAYLOAD),
            _ => Some(0),
        }
    }
}
