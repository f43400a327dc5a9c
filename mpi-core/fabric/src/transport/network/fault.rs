//! The error of a network.

use mpi_base::peer::{self, Peer};
use mpi_base::report;
use rustix::io::Errno;

use crate::deaths;

/// Why a wire has failed, and towards whom, if that is known.
pub(super) struct Fault {
    pub peer: Option<Peer>,
    pub cause: String,
}

impl Fault {
    pub fn new(peer: impl Into<Option<Peer>>, cause: impl std::fmt::Display) -> Self {
        Self { peer: peer.into(), cause: cause.to_string() }
    }

    /// That of a socket, which may have been given the program's own buffer. A bad one is a crash of this rank.
    #[cold]
    pub fn of_socket(peer: Peer, errno: Errno) -> Self {
        if errno == Errno::FAULT {
            let advice = "Compare the count and the datatype with the buffer's size.";
            end_rank(&format!("has given MPI a buffer that reaches outside its memory.\n      {advice}"));
        }
        Self::new(peer, errno)
    }
}

/// Ends this rank, and with it the job unless that tolerates faults.
pub(super) fn end_rank(news: &str) -> ! {
    if deaths::are_tolerated() {
        deaths::confine_abort(peer::this().into_iter().collect());
    }
    report::abort(1, &format!("{} {news}", report::whereabouts()))
}
