//! What a direct transfer is for, as the token that the transport hands back.

use mpi_base::Peer;
use mpi_fabric::transport::direct::{HEAD_NUMBER_BITS, Token};

use crate::request::Request;

#[derive(Clone, Copy)]
pub(super) enum Errand {
    /// A receive reads its message.
    Read(Request),
    /// A send's head or tail goes.
    Send(Request),
    /// A head comes: from this sender, and with this number.
    Head(Peer, u32),
    /// The tail of a receive comes.
    Tail(Request),
    /// A put or a get.
    Access(Request),
}

const KIND_BITS: u32 = 3;

impl Errand {
    pub fn token(self) -> Token {
        let (kind, rest) = match self {
            Self::Read(request) => (0, request.to_bits().into()),
            Self::Send(request) => (1, request.to_bits().into()),
            Self::Head(sender, number) => (2, u64::from(sender) << HEAD_NUMBER_BITS | u64::from(number)),
            Self::Tail(request) => (3, request.to_bits().into()),
            Self::Access(request) => (4, request.to_bits().into()),
        };
        kind | rest << KIND_BITS
    }

    pub fn of(token: Token) -> Self {
        let rest = token >> KIND_BITS;
        let request = Request::from_bits(rest as u32);
        match token % (1 << KIND_BITS) {
            0 => Self::Read(request),
            1 => Self::Send(request),
            2 => Self::Head((rest >> HEAD_NUMBER_BITS) as Peer, rest as u32 % (1 << HEAD_NUMBER_BITS)),
            3 => Self::Tail(request),
            _ => Self::Access(request),
        }
    }
}
