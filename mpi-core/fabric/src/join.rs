//! How a rank comes to be connected to the others: the segment of its host, then a network if the job needs one.

use std::sync::OnceLock;

use mpi_base::settings::Transports;
use mpi_base::{Group, Result, digest};

use crate::bootstrap::{Bootstrap, Exchange};
use crate::host::handover::Name;
use crate::host::{Host, ancestry};
use crate::job::{Job, Placement};
use crate::transport::network::{self, Network};

/// Joins the host's segment. The first rank of the host decides for all whether they `want_shm`, and whether
/// they get engines `for_threads`.
fn enter_host(
    launcher: Option<&dyn Bootstrap>,
    neighbors: &Group,
    index: usize,
    [want_shm, for_threads]: [bool; 2],
) -> Result<(Host, bool)> {
    let announce = |card: Option<&[u8]>| launcher.map_or(Ok(Vec::new()), |it| it.announce(card, neighbors.peer(0)));
    if index == 0 {
        let engines = if for_threads { Host::engines_for_threads(neighbors.size())? } else { 1 };
        let publish = |name: &[u8]| announce(Some(&[&[want_shm.into(), engines as u8], name].concat())).map(drop);
        return Ok((Host::found(neighbors.size(), engines, publish)?, want_shm));
    }
    let card = announce(None)?;
    let name = Name::from_bytes(card.get(2..).unwrap_or_default())?;
    Ok((Host::join(name, index, neighbors.size(), card[1].into())?, card[0] != 0))
}

impl Job {
    /// A job in which this rank reaches only itself. It serves until the others have come.
    pub fn provisional(placement: Placement) -> Result<Self> {
        static HOST: OnceLock<Host> = OnceLock::new();
        let host = Host::private(placement.index(), placement.neighbors.size())?;
        Ok(Self::new(placement, HOST.get_or_init(|| host), false))
    }

    /// Waits for the other ranks, and opens a network if they need one. It is `threaded` if threads may call MPI at once.
    pub fn join(
        placement: Placement,
        launcher: Option<&'static dyn Bootstrap>,
        threaded: bool,
    ) -> Result<(Self, Option<Network>)> {
        static HOST: OnceLock<Host> = OnceLock::new();
        let allowed = Transports::allowed()?;
        let for_threads = threaded && allowed.shm && placement.neighbors.size() == placement.size as usize;
        let (host, shares_memory) =
            enter_host(launcher, &placement.neighbors, placement.index(), [allowed.shm, for_threads])?;
        let host = HOST.get_or_init(|| host);
        if !launcher.is_some_and(Bootstrap::is_own) {
            ancestry::admit_neighbors(host);
        }
        let mut job = Self::new(placement, host, shares_memory);
        if !job.has_several_hosts() && job.shares_memory {
            return Ok((job, None));
        }
        let exchange: &dyn Exchange = launcher.and_then(Bootstrap::exchange).unwrap_or(host);
        let (network, shares_memory) = network::choice::agree(&job, allowed, exchange, launcher)?;
        job.spin_less();
        // The network's key is all that the hosts share, and is a secret.
        (job.id, job.shares_memory) = (digest(network.key), shares_memory);
        Ok((job, Some(network)))
    }
}
