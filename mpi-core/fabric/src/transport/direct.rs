//! Transfers that go straight between the buffers of two processes, beside their packets.

use mpi_base::peer::Peer;

/// What the starter of a transfer knows it by. The transport only hands it back.
pub type Token = u64;

/// What has become of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum News {
    /// The receive of a [tail](Tag::Tail), which had to wait for room, is posted.
    Posted,
    /// It has ended, and its buffer is free.
    Done,
    /// A read cannot be done after all, so the data must come in packets.
    Refused,
}

/// Which way data goes, as this process sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    /// A send or a put.
    Outward,
    /// A receive or a get.
    Inward,
}

/// The most heads that a process may have sent and not seen settled. Each may hold a slot of the provider's for ever.
pub const MOST_HEADS: usize = 32;
/// No head is longer. A receiver that cannot take one into the user's buffer needs as much memory of its own.
pub const LONGEST_HEAD: usize = 16 << 20;
/// The width of the numbers of heads.
pub const HEAD_NUMBER_BITS: u32 = 23;

/// The name of a part of a long message that goes by tagged send and receive. It has no bearing on MPI's matching.
#[derive(Clone, Copy)]
pub enum Tag {
    /// The part that follows the RTS unasked, by a number of the sender's.
    Head(u32),
    /// The rest, by a number of the receiver's. It is sent only once its receive is posted.
    Tail(u32),
}

impl Tag {
    /// The most ranks that tags tell apart.
    pub(super) const MOST_RANKS: Peer = 1 << 24;

    /// The provider's tag, of 48 bits since `cxi` has no more. The job's key keeps a stranger's messages from matching.
    pub(super) fn on_wire(self, sender: Peer, key: u64) -> u64 {
        let name = match self {
            Self::Head(number) => 1 << 47 | u64::from(sender) << HEAD_NUMBER_BITS | u64::from(number),
            Self::Tail(number) => number.into(),
        };
        (name ^ key) & ((1 << 48) - 1)
    }
}

/// How long messages go by tagged send and receive.
#[derive(Clone, Copy)]
pub struct Tagging {
    /// Longer ones go another way.
    pub longest: usize,
    /// The most bytes that follow an RTS unasked: a power of two up to [`LONGEST_HEAD`].
    pub head: usize,
    /// Whether a head that finds no receive holds up the packets behind it, so that it must be taken in at once.
    pub blocks: bool,
}

/// Which puts and gets go by RMA.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rma {
    /// Those that it makes faster.
    WhereFaster,
    /// All that can.
    Always,
}

/// A place in memory that a peer has exposed.
#[derive(Clone, Copy)]
pub struct Remote<'a> {
    /// Whose it is.
    pub peer: Peer,
    /// That of its [`ExposedMemory`].
    pub key: &'a [u8],
    /// From the first byte that is exposed.
    pub offset: usize,
}

/// What came of starting a transfer.
pub enum Start<T = ()> {
    /// It is under way.
    Started(T),
    /// It can start once an earlier one has ended.
    NoRoom,
    /// The data must go in packets.
    Refused,
}

/// Memory that peers can reach for as long as this lives.
pub struct ExposedMemory {
    /// What a peer reaches it by: at most [`LONGEST_KEY`](Self::LONGEST_KEY) bytes.
    pub key: Box<[u8]>,
    pub(super) _registration: Box<dyn Send + Sync>,
}

impl ExposedMemory {
    /// No key is longer.
    pub const LONGEST_KEY: usize = 80;
}
