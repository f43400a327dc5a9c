//! Moving bytes between processes. Nothing here knows of MPI.

pub mod direct;
pub mod framing;
pub mod links;
pub mod network;
pub mod shm;
pub(crate) mod sleep;
pub mod socket;

pub use direct::ExposedMemory;
use direct::{Direction, News, Tag, Tagging, Token};
use mpi_base::peer::Peer;
use mpi_memory::{Buffer, Contiguous, Source};

/// Processes that differ in this refuse each other. It counts the changes to what they send.
pub const WIRE_VERSION: u8 = 13;

/// The fixed part of a packet, which the transport does not read.
pub type Header = [u64; 2];

/// A transport, as users know it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Shared memory.
    Shm,
    /// libfabric.
    Ofi,
    /// Portals 4.
    Portals,
    /// To the processes of other jobs.
    Socket,
    /// Our own transport over TCP.
    Tcp,
}

impl Way {
    /// In the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Shm, Self::Ofi, Self::Portals, Self::Socket, Self::Tcp];

    /// As settings and tools spell it.
    pub fn name(self) -> &'static str {
        ["shm", "ofi", "portals", "socket", "tcp"][self as usize]
    }
}

/// The answer of [`Transport::lead_room`].
#[derive(Clone, Copy, Default)]
pub struct LeadRoom {
    /// How many may go.
    pub bytes: usize,
    /// Whether no other sender can take the room. If the bytes are a [chunk](Transport::chunk_size) or more, a short packet
    /// then fits, and so do they in full chunks.
    pub is_sure: bool,
}

/// Packets, and the bytes of their payloads.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Volume {
    /// How many.
    pub packets: u64,
    /// Without their headers.
    pub bytes: u64,
}

impl Volume {
    #[inline(always)]
    fn count(&mut self, bytes: usize) {
        (self.packets, self.bytes) = (self.packets + 1, self.bytes + bytes as u64);
    }
}

/// What has gone through a transport. A [direct] transfer counts as no packet, and only where it was started.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traffic {
    /// By this process.
    pub sent: Volume,
    /// By this process.
    pub received: Volume,
}

impl std::iter::Sum for Traffic {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let add = |one: Volume, other: Volume| Volume {
            packets: one.packets + other.packets,
            bytes: one.bytes + other.bytes,
        };
        parts.fold(Self::default(), |sum, it| Self {
            sent: add(sum.sent, it.sent),
            received: add(sum.received, it.received),
        })
    }
}

/// A payload of up to so many bytes comes in one piece.
pub const LONGEST_IN_ONE_PIECE: usize = 8 << 10;

/// The bytes of a packet that is being received.
#[allow(clippy::len_without_is_empty, reason = "no bytes are nothing special")]
pub trait Payload {
    /// How many there are.
    fn len(&self) -> usize;

    /// Whether this core is the next to write the memory that holds the bytes, so that it should own the lines.
    fn is_written_next(&self) -> bool {
        false
    }

    /// After the bytes have been taken: whether only some have come, since their sender has died while it wrote them.
    #[inline(always)]
    fn is_torn(&self) -> bool {
        false
    }

    /// False if it will be torn. Where that can be, this waits for all the bytes.
    #[inline(always)]
    fn comes_whole(&self) -> bool {
        true
    }

    /// Gives the bytes in order, each piece with its offset. All pieces but the last are multiples of 64 bytes.
    fn for_each_piece(&self, take: impl FnMut(usize, &[u8]));

    /// Copies the bytes to the start of a buffer that has room for them.
    #[inline(always)]
    fn deliver_to(&self, buffer: &Buffer) {
        self.for_each_piece(
            #[inline(always)]
            |start, piece| buffer.deliver(start, piece, self.is_written_next()),
        );
    }

    /// As [`deliver_to`](Self::deliver_to).
    #[inline(always)]
    fn copy_to(&self, buffer: Contiguous) {
        self.deliver_to(&buffer.into());
    }
}

impl Payload for &[u8] {
    #[inline]
    fn len(&self) -> usize {
        <[u8]>::len(self)
    }

    #[inline(always)]
    fn for_each_piece(&self, mut take: impl FnMut(usize, &[u8])) {
        take(0, self);
    }

    #[inline(always)]
    fn copy_to(&self, buffer: Contiguous) {
        buffer.write(self);
    }
}

/// What packets are handed to.
pub trait Sink {
    /// Takes a packet from a rank of this job.
    fn deliver(&mut self, header: Header, payload: &impl Payload);

    /// As [`deliver`](Self::deliver), from a process of another job, which does not know its number here.
    fn deliver_foreign(&mut self, _sender: Peer, header: Header, payload: &[u8]) {
        self.deliver(header, &payload);
    }

    /// Hears of a [direct] transfer that this process has started.
    fn on_transfer(&mut self, token: Token, news: News);
}

/// Reliable packets, in order between each pair of processes.
pub trait Transport {
    /// The longest payload that the peer is now willing to get unasked; `None` while it has too many of those.
    fn eager_limit(&mut self, peer: Peer) -> Option<usize>;

    /// Tells the peers whether this process has too much unexpected data.
    fn set_congested(&mut self, congested: bool);

    /// The payload in each packet of a long transfer.
    fn chunk_size(&mut self, peer: Peer) -> usize;

    /// How much of some long data may go before the peer has asked for it.
    fn lead_room(&mut self, _peer: Peer, _data: &Buffer) -> LeadRoom {
        LeadRoom::default()
    }

    /// Sends a packet if there is room for it now. It never receives.
    fn try_send(&mut self, peer: Peer, header: Header, payload: Source<'_>) -> bool;

    /// Delivers a packet, if one has come, and any that have come as one with it or have waited for it.
    fn receive(&mut self, sink: &mut impl Sink) -> bool;

    /// Gives up a peer that has died. From now on that has no eager limit, and no direct transfer with it uses any buffer
    /// or is heard of again.
    fn lose(&mut self, _peer: Peer) {}

    /// Asks to be woken when there is room to send to the peer, unless a packet will tell.
    fn await_room(&mut self, _peer: Peer) {}

    /// Lends `take` the bytes at an address of the peer's, if this process maps them.
    fn read_in_place(&mut self, _peer: Peer, _address: u64, _len: usize, _take: impl FnOnce(&[u8])) -> bool {
        false
    }

    /// Whether the peer's memory can be pulled from at all.
    fn can_pull(&mut self, _peer: Peer) -> bool {
        false
    }

    /// Fills `into`, which is contiguous, from the peer's memory, at once and with no help from the peer.
    fn pull(&mut self, _peer: Peer, _address: u64, _into: &Buffer) -> bool {
        false
    }

    /// Lets the peer [`start_read`](Self::start_read) on some data, if that is possible and worth while.
    fn expose(&mut self, _peer: Peer, _data: &Buffer) -> Option<ExposedMemory> {
        None
    }

    /// Starts to fill `into`, which is contiguous and may be on a GPU, from what the peer has exposed. False if it cannot.
    fn start_read(&mut self, _peer: Peer, _key: &[u8], _into: &Buffer, _token: Token) -> bool {
        false
    }

    /// How long messages go to the peer by [`start_tagged`](Self::start_tagged), if any do.
    fn tagging(&mut self, _peer: Peer) -> Option<Tagging> {
        None
    }

    /// Starts to send or to receive all of `data`, which is contiguous. False if that has to wait for room.
    fn start_tagged(&mut self, _peer: Peer, _direction: Direction, _tag: Tag, _data: &Buffer, _token: Token) -> bool {
        false
    }
}
