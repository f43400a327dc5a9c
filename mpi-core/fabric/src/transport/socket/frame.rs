//! What goes before each payload on a link to another job.

use zerocopy::{FromBytes, Immutable, IntoBytes, TryFromBytes, try_transmute};

use crate::transport::{Header, framing};

pub(super) const MOST_PAYLOAD: usize = 64 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
#[repr(u32)]
pub(super) enum Kind {
    /// A caller's first frame: the key and its job, then its rank.
    Hello,
    Packet,
    /// Whether the sender has too much unexpected data.
    Congestion,
    /// The sender leaves MPI.
    Goodbye,
    /// The sender has disconnected the last communicator that it shared with the receiver.
    Disconnected,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Prefix {
    len: u32,
    kind: u32,
    pub header: Header,
}

impl Prefix {
    pub fn new(kind: Kind, header: Header, len: usize) -> Self {
        Self { len: len as u32, kind: kind as u32, header }
    }

    pub fn kind(&self) -> Option<Kind> {
        try_transmute!(self.kind).ok()
    }
}

impl framing::Prefix for Prefix {
    fn payload_len(&self) -> Option<usize> {
        let len = self.len as usize;
        (self.kind().is_some() && len <= MOST_PAYLOAD).then_some(len)
    }
}
