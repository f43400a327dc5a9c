//! A stand-in for `mpi_fabric::job`: all ranks are on one host.

use mpi_base::peer::Peer;

use crate::host::{Host, RANKS};

pub struct Job {
    pub rank: Peer,
    pub host: Host,
}

impl Job {
    /// The first call must come before any thread starts.
    pub fn of(rank: Peer) -> &'static Self {
        loom::lazy_static! {
            static ref JOBS: [Job; RANKS] = std::array::from_fn(|rank| Job { rank: rank as Peer, host: Host::new(rank) });
        }
        &JOBS[rank as usize]
    }

    pub fn near(&self, peer: Peer) -> Option<usize> {
        Some(peer as usize)
    }
}
