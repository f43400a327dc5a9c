//! The numbers of processes, and that of this one.

use std::sync::OnceLock;

/// A process, by a dense number that this process gives it. Those of its own job have their world ranks.
pub type Peer = u32;

/// `MPI_PROC_NULL`.
pub const PROC_NULL: i32 = -3;

static THIS: OnceLock<Peer> = OnceLock::new();

/// This process, once it has heard from its launcher.
pub fn this() -> Option<Peer> {
    THIS.get().copied()
}

/// Says which this process is. Only the first call counts.
pub fn set_this(peer: Peer) {
    THIS.get_or_init(|| peer);
}

/// The rank that this process will have, as far as its environment tells.
pub fn expected_rank() -> Option<Peer> {
    let names = [mpi_roster::RANK_VARIABLE, "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"];
    names.into_iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}
