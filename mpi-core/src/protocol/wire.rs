//! The packets of the point-to-point protocol.
//!
//! A short message goes at once, as `Eager`. Any other is announced by an `Offer`. Its receiver then answers `Accept`
//! and gets the data as `Chunk`s, or fetches the data itself and answers `Taken`. A synchronous send is an offer even if
//! it is short, and then has its data enclosed.

use super::claim::Ticket;
use crate::matching::Envelope;
use crate::peer::Peer;
use crate::request::Request;
use crate::transport::{Header, Payload};

#[derive(Clone, Copy)]
pub(super) enum Packet {
    /// The payload is the message.
    Eager(Envelope),
    /// The payload is an [`Offer`] and its enclosure.
    Offer(Envelope),
    /// The sender takes back the [`Offer`] in the payload, if it is not yet matched.
    Withdraw(Envelope),
    Withdrawn {
        send: Request,
    },
    Accept {
        send: Request,
        receive: Request,
        len: usize,
    },
    Chunk {
        receive: Request,
        /// Where in the message its payload belongs.
        start: usize,
    },
    Taken {
        send: Request,
    },
}

/// The kind takes the low bits of the first word, and leaves the rest to the packet.
const KIND_BITS: u32 = 3;

impl Packet {
    #[inline(always)]
    pub fn encode(self) -> Header {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let matched = |kind: u64, Envelope { context, source, tag }| {
            [kind | u64::from(context) << KIND_BITS, pair(source as u32, tag as u32)]
        };
        match self {
            Self::Eager(envelope) => matched(0, envelope),
            Self::Offer(envelope) => matched(1, envelope),
            Self::Withdraw(envelope) => matched(2, envelope),
            Self::Withdrawn { send } => [3, pair(send.to_bits(), 0)],
            Self::Accept { send, receive, len } => {
                [4 | (len as u64) << KIND_BITS, pair(send.to_bits(), receive.to_bits())]
            }
            Self::Chunk { receive, start } => [5 | (start as u64) << KIND_BITS, pair(0, receive.to_bits())],
            Self::Taken { send } => [6, pair(send.to_bits(), 0)],
        }
    }

    /// The envelope of an `Eager` packet.
    #[inline(always)]
    pub fn eager(header: Header) -> Option<Envelope> {
        match Self::decode(header).filter(|_| header[0].is_multiple_of(1 << KIND_BITS)) {
            Some(Self::Eager(envelope)) => Some(envelope),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn decode([first, second]: Header) -> Option<Self> {
        let (rest, low, high) = (first >> KIND_BITS, second as u32, (second >> 32) as u32);
        let envelope = Envelope { context: rest as u32, source: low as i32, tag: high as i32 };
        let (send, receive) = (Request::from_bits(low), Request::from_bits(high));
        Some(match first & ((1 << KIND_BITS) - 1) {
            0 => Self::Eager(envelope),
            1 => Self::Offer(envelope),
            2 => Self::Withdraw(envelope),
            3 => Self::Withdrawn { send },
            4 => Self::Accept { send, receive, len: rest as usize },
            5 => Self::Chunk { receive, start: rest as usize },
            6 => Self::Taken { send },
            _ => return None,
        })
    }
}

/// A message that waits at its sender.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Offer {
    pub sender: Peer,
    pub send: Request,
    pub ticket: Option<Ticket>,
    pub len: usize,
    /// Where the data lies in the sender's memory, if it is in a row and the receiver is on the same host; or else zero.
    pub address: u64,
}

impl Offer {
    const BYTES: usize = 32;
    /// What may follow an offer in its packet: its data, if that is just as long, or else the key to read that by.
    pub const LONGEST_ENCLOSURE: usize = 4096;

    /// Tells it from the other offers of its sender that are open. A request's number has 30 bits.
    pub fn serial(&self) -> i32 {
        self.send.to_bits() as i32
    }

    pub fn encode(&self, enclosure: &[u8]) -> Vec<u8> {
        let words = [
            u64::from(self.sender) | u64::from(self.send.to_bits()) << 32,
            self.ticket.map_or(0, Ticket::to_bits),
            self.len as u64,
            self.address,
        ];
        [words.map(u64::to_le_bytes).as_flattened(), enclosure].concat()
    }

    /// The offer and its enclosure.
    pub fn decode(payload: &impl Payload) -> Option<(Self, Box<[u8]>)> {
        let enclosed = payload.len().checked_sub(Self::BYTES).filter(|&len| len <= Self::LONGEST_ENCLOSURE)?;
        let (mut words, mut enclosure) = ([[0; 8]; Self::BYTES / 8], Vec::with_capacity(enclosed));
        payload.for_each_piece(|start, piece| {
            let unfilled = words.as_flattened_mut().get_mut(start..).unwrap_or_default();
            let (own, rest) = piece.split_at(unfilled.len().min(piece.len()));
            unfilled[..own.len()].copy_from_slice(own);
            enclosure.extend_from_slice(rest);
        });
        let [who, ticket, len, address] = words.map(u64::from_le_bytes);
        let send = Request::from_bits((who >> 32) as u32);
        let offer = Self { sender: who as u32, send, ticket: Ticket::from_bits(ticket), len: len as usize, address };
        Some((offer, enclosure.into()))
    }
}
