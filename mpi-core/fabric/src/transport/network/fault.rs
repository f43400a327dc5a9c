//! The error of a network.

use mpi_base::peer::Peer;

/// Why a wire has failed, and towards whom, if that is known.
pub(super) struct Fault {
    pub peer: Option<Peer>,
    pub cause: String,
}

impl Fault {
    pub fn new(peer: impl Into<Option<Peer>>, cause: impl std::fmt::Display) -> Self {
        Self { peer: peer.into(), cause: cause.to_string() }
    }
}
