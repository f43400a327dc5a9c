//! The packets of the point-to-point protocol.
//!
//! A message up to the transport's eager limit goes at once. Any other goes by rendezvous: a request to send (RTS), and
//! then either a clear to send (CTS) and the data in chunks, or a read by the receiver and a FIN. A blocking
//! synchronous send is eager too, and is answered by a FIN. One that could be cancelled is a rendezvous even if it is
//! short, and then has its data enclosed in the RTS. `docs/architecture.md` draws these, and
//! [`lead`](super::lead), [`tagged`](super::tagged) and [`relay`](super::relay) the ways within a host, by a provider's
//! tags and between GPUs.

use mpi_base::Peer;
use mpi_fabric::transport::direct::{HEAD_NUMBER_BITS, LONGEST_HEAD};
use mpi_fabric::transport::{Header, LONGEST_IN_ONE_PIECE, Payload};
use mpi_memory::Source;
use smallvec::SmallVec;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::claim::Ticket;
use crate::matching::Envelope;
use crate::request::Request;

#[derive(Clone, Copy)]
pub(super) enum Packet {
    /// The payload is the message.
    Eager(Envelope),
    /// The same, from a sender that waits for a `Fin`. The receiver finds that by the source. The request takes the
    /// place of a checksum.
    Synchronous(Envelope, Request),
    /// The payload is an [`Rts`] and its enclosure.
    Rts(Envelope),
    /// The sender takes back the [`Rts`] in the payload, if it is not yet matched.
    Cancel(Envelope),
    Cancelled {
        send: Request,
    },
    /// The receiver wants the first `len` bytes, but for any head.
    Cts {
        send: Request,
        receive: Request,
        len: usize,
        manner: Manner,
    },
    /// Some of the first bytes of the message whose RTS was the last from this process to announce them.
    Lead {
        sender: Peer,
        start: u32,
    },
    Chunk {
        receive: Request,
        /// Where in the message its payload belongs.
        start: usize,
    },
    /// The sender's GPU has failed, so no more data comes.
    Broken {
        receive: Request,
    },
    Piece(Piece),
    /// The receiver has no more need of a piece's slot.
    Returned {
        send: Request,
        slot: u8,
    },
    /// The receiver wants no more than it has, or than is on its way.
    Fin {
        send: Request,
    },
}

/// How a receiver wants the data.
#[derive(Clone, Copy)]
pub(super) enum Manner {
    Chunks,
    /// As chunks, but for the bytes of any lead.
    AfterLead,
    /// It has posted a tagged receive or, within a host, has opened the sender's slots.
    Direct,
    /// As chunks, from the start to the end. It is asked for only within a host.
    InOrder,
}

/// Says where a part of a message lies on its sender's GPU.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub receive: Request,
    /// So many slots' worth of the message come before it.
    pub index: u32,
    pub slot: u8,
}

/// The kind takes the low bits of the first word, and leaves the rest to the packet. The rare packets share kind 3, and
/// differ in the next byte.
const KIND_BITS: u32 = 3;
/// A context has 31 bits, so a request fits above it.
const ABOVE_CONTEXT: u32 = KIND_BITS + 31;
/// The manner lies above the request in a CTS.
const MANNER_SHIFT: u32 = 30;

impl Packet {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let matched = |kind: u64, Envelope { context, source, tag, checksum }| {
            [kind | pair(context, checksum) << KIND_BITS, pair(source as u32, tag as u32)]
        };
        match self {
            Self::Eager(envelope) => matched(0, envelope),
            Self::Synchronous(envelope, send) => {
                matched(7 | u64::from(send.to_bits()) << ABOVE_CONTEXT, Envelope { checksum: 0, ..envelope })
            }
            Self::Rts(envelope) => matched(1, envelope),
            Self::Cancel(envelope) => matched(2, envelope),
            Self::Cancelled { send } => [3, pair(send.to_bits(), 0)],
            Self::Broken { receive } => [3 | 1 << KIND_BITS, pair(0, receive.to_bits())],
            Self::Piece(Piece { receive, index, slot }) => {
                [3 | (2 | u64::from(slot) << 8) << KIND_BITS, pair(index, receive.to_bits())]
            }
            Self::Returned { send, slot } => [3 | (3 | u64::from(slot) << 8) << KIND_BITS, pair(send.to_bits(), 0)],
            Self::Lead { sender, start } => [3 | 4 << KIND_BITS, pair(sender, start)],
            Self::Cts { send, receive, len, manner } => [
                4 | (len as u64) << KIND_BITS,
                pair(send.to_bits() | (manner as u32) << MANNER_SHIFT, receive.to_bits()),
            ],
            Self::Chunk { receive, start } => [5 | (start as u64) << KIND_BITS, pair(0, receive.to_bits())],
            Self::Fin { send } => [6, pair(send.to_bits(), 0)],
        }
    }

    /// The envelope of an `Eager` packet.
    #[inline(always)]
    pub fn eager(header: Header) -> Option<Envelope> {
        match header[0].is_multiple_of(1 << KIND_BITS).then(|| Self::decode(header)) {
            Some(Self::Eager(envelope)) => Some(envelope),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn decode([first, second]: Header) -> Self {
        let (rest, low, high) = (first >> KIND_BITS, second as u32, (second >> 32) as u32);
        let envelope =
            Envelope { context: rest as u32, source: low as i32, tag: high as i32, checksum: (rest >> 32) as u32 };
        let (send, receive) = (Request::from_bits(low), Request::from_bits(high));
        match first & ((1 << KIND_BITS) - 1) {
            0 => Self::Eager(envelope),
            1 => Self::Rts(envelope),
            2 => Self::Cancel(envelope),
            3 => match (rest as u8, (rest >> 8) as u8) {
                (0, _) => Self::Cancelled { send },
                (1, _) => Self::Broken { receive },
                (2, slot) => Self::Piece(Piece { receive, index: low, slot }),
                (3, slot) => Self::Returned { send, slot },
                _ => Self::Lead { sender: low, start: high },
            },
            4 => {
                let manner = match low >> MANNER_SHIFT {
                    0 => Manner::Chunks,
                    1 => Manner::AfterLead,
                    2 => Manner::Direct,
                    _ => Manner::InOrder,
                };
                Self::Cts { send, receive, len: rest as usize, manner }
            }
            5 => Self::Chunk { receive, start: rest as usize },
            6 => Self::Fin { send },
            _ => {
                let envelope = Envelope { context: envelope.context & u32::MAX >> 1, checksum: 0, ..envelope };
                Self::Synchronous(envelope, Request::from_bits((first >> ABOVE_CONTEXT) as u32))
            }
        }
    }
}

/// A request to send: a message that waits at its sender.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Rts {
    pub sender: Peer,
    pub send: Request,
    pub ticket: Option<Ticket>,
    pub len: usize,
    /// How contiguous data can be had without chunks, or else zero. Within a host it is where that lies in the sender's
    /// memory, and over a network the bits of an [`Offer`].
    pub address: u64,
}

/// Says that a message can go by tagged send and receive.
#[derive(Clone, Copy)]
pub(super) struct Offer {
    /// The bytes that follow the RTS unasked; there may be none.
    pub head: usize,
    /// That of the head.
    pub number: u32,
    /// Whether the head holds up the packets behind it until it is received.
    pub blocks: bool,
}

impl Offer {
    const PRESENT: u64 = 1 << 31;
    const BLOCKS: u64 = 1 << 30;

    pub fn to_bits(self) -> u64 {
        (self.head as u64) << 32 | Self::PRESENT | if self.blocks { Self::BLOCKS } else { 0 } | u64::from(self.number)
    }

    pub fn from_bits(bits: u64) -> Option<Self> {
        let (head, number) = ((bits >> 32) as usize, bits as u32 % (1 << HEAD_NUMBER_BITS));
        (bits & Self::PRESENT != 0 && head <= LONGEST_HEAD).then_some(Self {
            head,
            number,
            blocks: bits & Self::BLOCKS != 0,
        })
    }
}

/// Says that the enclosure is followed by a note, and that by its length in two bytes.
const HAS_NOTE: u32 = 1 << 31;
const HAS_LEAD: u32 = 1 << 30;
const LEAD_IS_WHOLE: u64 = 1 << 63;

/// How much of a message its RTS announces as a [lead](super::lead).
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lead {
    /// As much as there turns out to be room and time for.
    Start,
    /// All, before the sender does anything else.
    Whole,
}

/// What follows an [`Rts`] in its packet.
#[derive(Clone, Copy, Default)]
pub(super) struct Appendix<'a> {
    pub enclosure: &'a [u8],
    pub note: Option<&'a [u8]>,
    /// What the next packets are.
    pub lead: Option<Lead>,
}

/// An [`Rts`] as it travels.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct RtsOnWire {
    sender: Peer,
    /// With [`HAS_NOTE`] and [`HAS_LEAD`].
    send: u32,
    /// Zero for none. With [`LEAD_IS_WHOLE`].
    ticket: u64,
    len: usize,
    address: u64,
}

impl Rts {
    /// What may follow an RTS in its packet: its data, if that is just as long, or else the key to read that by. A note
    /// counts too.
    pub const LONGEST_ENCLOSURE: usize = 4096;

    /// Tells it from the other RTS packets of its sender that are open. A request's number has 30 bits.
    pub fn serial(&self) -> i32 {
        self.send.to_bits() as i32
    }

    pub fn encode(&self, enclosure: Source<'_>, note: Option<&[u8]>, lead: Option<Lead>) -> SmallVec<[u8; 64]> {
        let Self { sender, send, ticket, len, address } = *self;
        let send = send.to_bits() | note.map_or(0, |_| HAS_NOTE) | lead.map_or(0, |_| HAS_LEAD);
        let ticket = ticket.map_or(0, Ticket::to_bits) | if lead == Some(Lead::Whole) { LEAD_IS_WHOLE } else { 0 };
        let mut bytes = SmallVec::from_elem(0, size_of::<RtsOnWire>() + enclosure.len);
        let (head, rest) = bytes.split_at_mut(size_of::<RtsOnWire>());
        head.copy_from_slice(RtsOnWire { sender, send, ticket, len, address }.as_bytes());
        enclosure.read(rest);
        if let Some(note) = note {
            bytes.extend_from_slice(note);
            bytes.extend_from_slice(&(note.len() as u16).to_le_bytes());
        }
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Option<(Self, Appendix<'_>)> {
        let (wire, rest) =
            RtsOnWire::read_from_prefix(bytes).ok().filter(|it| it.1.len() <= Self::LONGEST_ENCLOSURE)?;
        let RtsOnWire { sender, send, ticket, len, address } = wire;
        let rts = Self { sender, send: Request::from_bits(send), ticket: Ticket::from_bits(ticket), len, address };
        let (enclosure, note) = if send & HAS_NOTE == 0 {
            (rest, None)
        } else {
            let (rest, &len) = rest.split_last_chunk()?;
            let (enclosure, note) = rest.split_at(rest.len().checked_sub(u16::from_le_bytes(len).into())?);
            (enclosure, Some(note))
        };
        let lead =
            (send & HAS_LEAD != 0).then_some(if ticket & LEAD_IS_WHOLE != 0 { Lead::Whole } else { Lead::Start });
        Some((rts, Appendix { enclosure, note, lead }))
    }

    /// Lends what a payload holds to `take`, unless it is garbled.
    #[inline(always)]
    pub fn read(payload: &impl Payload, mut take: impl FnMut(Self, Appendix<'_>)) {
        const _: () = assert!(size_of::<RtsOnWire>() + Rts::LONGEST_ENCLOSURE <= LONGEST_IN_ONE_PIECE);
        if payload.len() <= LONGEST_IN_ONE_PIECE {
            payload.for_each_piece(|_, bytes| Self::decode(bytes).into_iter().for_each(|(rts, rest)| take(rts, rest)));
        }
    }
}
