//! Where the ranks of the job are, and how this one comes to be connected to them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::bootstrap::{Bootstrap, Exchange};
use crate::digest::digest;
use crate::group::Group;
use crate::settings::{self, Transports};
use crate::transport::Peer;
use crate::transport::network::{self, Network};
use crate::transport::shm::handover::Name;
use crate::transport::shm::host::Host;
use crate::transport::socket::foreign;
use crate::{Result, ensure};

pub(crate) struct Job {
    /// Tells this job from all others.
    pub id: u64,
    pub rank: Peer,
    pub size: u32,
    /// The host of each rank; empty if there is only one.
    hosts: Vec<u32>,
    /// The ranks of this host, in the order of their indices on it.
    pub neighbors: Group,
    pub host: &'static Host,
    /// Whether messages between the ranks of a host go through shared memory. Those to oneself always do.
    pub shares_memory: bool,
    /// How many rounds of progress a waiting rank makes before it yields: some tens of microseconds' worth.
    spins: AtomicU32,
}

/// Joins the host's segment. The first rank of the host decides for all whether they `want_shm`.
fn enter_host(
    launcher: Option<&dyn Bootstrap>,
    neighbors: &Group,
    index: usize,
    want_shm: bool,
) -> Result<(Host, bool)> {
    let announce = |card: Option<&[u8]>| launcher.map_or(Ok(Vec::new()), |it| it.announce(card, neighbors.peer(0)));
    if index == 0 {
        let publish = |name: &[u8]| announce(Some(&[&[want_shm.into()], name].concat())).map(drop);
        return Ok((Host::found(neighbors.size(), publish)?, want_shm));
    }
    let card = announce(None)?;
    let name = Name::from_bytes(card.get(1..).unwrap_or_default())?;
    Ok((Host::join(name, index, neighbors.size())?, card[0] != 0))
}

/// What the launcher tells a rank at once.
#[derive(Clone)]
pub(crate) struct Layout {
    rank: Peer,
    pub size: u32,
    hosts: Vec<u32>,
    neighbors: Group,
}

impl Layout {
    pub fn ask(launcher: Option<&dyn Bootstrap>) -> Result<Self> {
        let (rank, size) = launcher.map_or((0, 1), |launcher| (launcher.rank(), launcher.size()));
        if rank == 0 {
            settings::misspelt_settings().iter().for_each(|complaint| settings::warn(complaint));
        }
        let mut hosts = launcher.map_or(Ok(Vec::new()), Bootstrap::hosts)?;
        ensure!(
            rank < size && [0, size as usize].contains(&hosts.len()),
            Other,
            "the launcher's list of ranks is wrong"
        );
        if hosts.iter().all(|&host| host == hosts[0]) {
            hosts.clear();
        }
        let neighbors = match hosts.get(rank as usize) {
            Some(own) => (0..size).filter(|&peer| hosts[peer as usize] == *own).collect(),
            None => Group::consecutive(0, size),
        };
        Ok(Self { rank, size, hosts, neighbors })
    }

    /// That of this rank on its host.
    fn index(&self) -> usize {
        self.neighbors.rank_of(self.rank).unwrap_or(0)
    }
}

impl Job {
    fn new(Layout { rank, size, hosts, neighbors }: Layout, host: &'static Host, shares_memory: bool) -> Self {
        let spins = AtomicU32::new(match (host.crowded, host.is_really_crowded()) {
            (true, _) => 0,
            (false, true) => 32,
            (false, false) => 2000,
        });
        Self { id: host.cookie(), rank, size, hosts, neighbors, host, shares_memory, spins }
    }

    /// A job in which this rank reaches only itself. It serves until the others have come.
    pub fn provisional(layout: Layout) -> Result<Self> {
        static HOST: OnceLock<Host> = OnceLock::new();
        let host = Host::private(layout.index(), layout.neighbors.size())?;
        Ok(Self::new(layout, HOST.get_or_init(|| host), false))
    }

    /// Waits for the other ranks, and opens a network if they need one.
    pub fn join(layout: Layout, launcher: Option<&'static dyn Bootstrap>) -> Result<(Self, Option<Network>)> {
        static HOST: OnceLock<Host> = OnceLock::new();
        let allowed = Transports::allowed()?;
        let (host, shares_memory) = enter_host(launcher, &layout.neighbors, layout.index(), allowed.shm)?;
        let host = HOST.get_or_init(|| host);
        let mut job = Self::new(layout, host, shares_memory);
        if job.hosts.is_empty() && job.shares_memory {
            return Ok((job, None));
        }
        let exchange: &dyn Exchange = launcher.and_then(Bootstrap::exchange).unwrap_or(host);
        let (network, shares_memory) = network::choice::agree(&job, allowed, exchange, launcher)?;
        // A look at the network is a system call with some providers.
        *job.spins.get_mut() /= 16;
        // The network's key is all that the hosts share, and is a secret.
        (job.id, job.shares_memory) = (digest(network.key), shares_memory);
        Ok((job, Some(network)))
    }

    #[inline(always)]
    pub fn spins(&self) -> u32 {
        self.spins.load(Relaxed)
    }

    /// How many bare looks at the transport take about as long as those rounds; at least one.
    #[inline(always)]
    pub fn polls(&self) -> u32 {
        1 + 4 * self.spins()
    }

    pub fn stop_spinning(&self) {
        self.spins.store(0, Relaxed);
    }

    /// Whether a process, of any job, runs on this one's host.
    pub fn shares_host(&self, peer: Peer) -> bool {
        if peer < self.size { self.host_of(peer) == self.host_of(self.rank) } else { foreign::is_on_this_host(peer) }
    }

    pub fn has_several_hosts(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// A number that the job's ranks on one host, and no others, have in common.
    pub fn host_of(&self, peer: Peer) -> u32 {
        self.hosts.get(peer as usize).copied().unwrap_or(0)
    }

    /// The first rank of each host.
    pub fn leaders(&self) -> Vec<Peer> {
        let mut seen = std::collections::HashSet::new();
        (0..self.size).filter(|&peer| seen.insert(self.host_of(peer))).collect()
    }

    /// The index on this host of a peer whose messages go through shared memory.
    #[inline]
    pub fn near(&self, peer: Peer) -> Option<usize> {
        if self.shares_memory || peer == self.rank { self.neighbors.rank_of(peer) } else { None }
    }
}
