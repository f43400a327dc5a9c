//! Where the ranks of the job are.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mpi_base::{Group, Peer, Result, ensure, report, settings};

use crate::bootstrap::Bootstrap;
use crate::host::Host;

/// The ranks of a job, as one of them sees them.
pub struct Job {
    /// Tells this job from all others.
    pub id: u64,
    /// That of this process.
    pub rank: Peer,
    /// How many ranks there are.
    pub size: u32,
    /// The host of each rank; empty if there is only one.
    hosts: Vec<u32>,
    /// The ranks of this host, in the order of their indices on it.
    pub neighbors: Group,
    /// The segment of this host.
    pub host: &'static Host,
    /// Whether messages between the ranks of a host go through shared memory. Those to oneself always do.
    pub shares_memory: bool,
    /// How many rounds of progress a waiting rank makes before it yields: some tens of microseconds' worth.
    spins: AtomicU32,
    polls: AtomicU32,
}

/// What the launcher tells a rank at once.
#[derive(Clone)]
pub struct Placement {
    rank: Peer,
    /// How many ranks the job has.
    pub size: u32,
    hosts: Vec<u32>,
    pub(crate) neighbors: Group,
}

impl Placement {
    /// With no launcher, the process is a job of one rank.
    pub fn ask(launcher: Option<&dyn Bootstrap>) -> Result<Self> {
        let (rank, size) = launcher.map_or((0, 1), |launcher| (launcher.rank(), launcher.size()));
        if rank == 0 {
            settings::misspelt_settings().iter().for_each(|complaint| report::warn(complaint));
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
    pub fn index(&self) -> usize {
        self.neighbors.rank_of(self.rank).unwrap_or(0)
    }
}

impl Job {
    pub(crate) fn new(
        Placement { rank, size, hosts, neighbors }: Placement,
        host: &'static Host,
        shares_memory: bool,
    ) -> Self {
        let spins = match (host.crowded, host.is_really_crowded()) {
            (true, _) => 0,
            (false, true) => 32,
            (false, false) => 2000,
        };

        let (id, (unset, polls)) = (host.cookie(), Default::default());
        let job = Self { id, rank, size, hosts, neighbors, host, shares_memory, spins: unset, polls };
        job.set_spins(spins);
        job
    }

    fn set_spins(&self, spins: u32) {
        self.spins.store(spins, Relaxed);
        // A profiler can time rounds of progress, and not the polls of a fast path.
        self.polls.store(if settings::profile().is_some() { 1 } else { 1 + 4 * spins }, Relaxed);
    }

    /// How many rounds of progress a waiting rank makes before it yields.
    #[inline(always)]
    pub fn spins(&self) -> u32 {
        self.spins.load(Relaxed)
    }

    /// How many bare looks at the transport take about as long as those rounds; at least one.
    #[inline(always)]
    pub fn polls(&self) -> u32 {
        self.polls.load(Relaxed)
    }

    /// How many engines a rank has beside its first: as many as it has CPUs, if those are several. It is the same on all.
    pub fn side_engines(&self) -> usize {
        let room = self.host.layout.engines() - 1;
        if room == 0 || self.host.crowded {
            return 0;
        }
        Some(self.host.cpus() as usize / self.host.ranks()).filter(|&cpus| cpus > 1).map_or(0, |cpus| cpus.min(room))
    }

    /// Makes up for longer rounds of progress: a look at a network is a system call with some providers.
    pub(crate) fn spin_less(&mut self) {
        self.set_spins(self.spins() / 16);
    }

    pub(crate) fn stop_spinning(&self) {
        self.set_spins(0);
    }

    /// Whether some ranks are on other hosts.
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
