//! What can go wrong between a rank and `mpiexec`.

use std::io;

/// Why the roster could not be made, joined or used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A variable that `mpiexec` sets is missing or has been changed.
    #[error("{0} does not hold what mpiexec put there; pass it on to the program unchanged")]
    BadVariable(&'static str),
    /// Neither the inherited descriptors nor those of `mpiexec` lead to the roster.
    #[error(
        "cannot reach the mpiexec (process {launcher}) that KEEL_ROSTER names: {source}; \
         if this program is meant to run by itself, unset KEEL_ROSTER"
    )]
    Unreachable {
        /// The process id of `mpiexec`.
        launcher: u32,
        /// What the last attempt ran into.
        source: io::Error,
    },
    /// `mpiexec` lays the roster out differently.
    #[error("mpiexec and the MPI library are from different versions of Keel; use the mpiexec beside the library")]
    OtherVersion,
    /// Another process is inside MPI as this rank.
    #[error("process {holder} is already rank {rank}; to start an MPI program from a rank, unset KEEL_ROSTER for it")]
    Taken {
        /// The rank.
        rank: u32,
        /// The process that holds the seat, or 0 if it is in another PID namespace.
        holder: u32,
    },
    /// The process that held the seat ended without leaving it.
    #[error("the previous program of rank {0} ended without calling MPI_Finalize")]
    Abandoned(u32),
    /// The card does not fit its slot.
    #[error("a card of {length} bytes is longer than the {room} that fit")]
    CardTooLong {
        /// The bytes of the card.
        length: usize,
        /// The bytes of the slot.
        room: usize,
    },
    /// This seat has published a card before.
    #[error("this rank has already published its card")]
    AlreadyPublished,
    /// The job has no such rank.
    #[error("there is no rank {rank} in a job of {size}")]
    NoSuchRank {
        /// The rank that was asked for.
        rank: u32,
        /// The number of ranks.
        size: u32,
    },
    /// The rank left without publishing, or has gone on to its next program.
    #[error("rank {0} has left MPI")]
    Left(u32),
    /// A system call failed.
    #[error("cannot {action}: {source}")]
    System {
        /// What the call was for.
        action: &'static str,
        /// The system's reason.
        source: io::Error,
    },
}

pub(crate) fn failed_to<E: Into<io::Error>>(action: &'static str) -> impl FnOnce(E) -> Error {
    move |source| Error::System { action, source: source.into() }
}
