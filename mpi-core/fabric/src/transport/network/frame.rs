//! What goes before each packet on a network. It holds the length of its frame, so frames can follow one another.

use mpi_base::peer::Peer;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::transport::{Header, framing};

/// The frame holds a piece of a packet, and so has a sequence number. Any other only returns credit.
pub(super) const PIECE: u32 = 1;
/// The sender has too much unexpected data.
pub(super) const CONGESTED: u32 = 2;
/// The next frame has more of the same packet.
pub(super) const CONTINUED: u32 = 4;
pub(super) const FLAG_BITS: u32 = 8;

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Prefix {
    /// The job's, which a stranger lacks.
    pub key: u64,
    pub sender: Peer,
    /// The number of the frame among those from this sender.
    pub sequence: u32,
    /// The cost of all that the sender has consumed from the receiver, wrapping.
    pub consumed: u32,
    /// The length of the payload, above [`FLAG_BITS`] of flags.
    pub len_and_flags: u32,
    pub header: Header,
}

impl Prefix {
    pub const BYTES: usize = size_of::<Self>();

    pub fn has(&self, flag: u32) -> bool {
        self.len_and_flags & flag != 0
    }
}

impl framing::Prefix for Prefix {
    fn payload_len(&self) -> Option<usize> {
        Some((self.len_and_flags >> FLAG_BITS) as usize)
    }
}
