//! The one segment that the ranks of a host share, and how they come to share it.

pub(crate) mod ancestry;
pub mod bell;
mod cpus;
pub mod departures;
mod domains;
mod door;
pub mod handover;
pub mod hogs;
pub mod layout;
pub mod segment;
pub mod sync;
pub mod words;

use std::hash::{BuildHasher, RandomState};
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::*};
use std::time::Duration;

use bell::Bell;
pub use domains::Domains;
use door::Door;
use handover::{Name, Offer};
use layout::{Layout, MOST_ENGINES};
use mpi_base::{Result, cgroup, system};
use segment::Segment;

/// The ranks of this host, by their index on it. The segment stays mapped for the life of the process.
pub struct Host {
    /// That of this rank.
    pub index: usize,
    /// Whether there are more ranks than CPUs, so that a rank that spins keeps another from running.
    pub crowded: bool,
    /// The parts of the segment.
    pub layout: Layout,
    door: OnceLock<Door>,
    /// By index, whether this process has heard of a rank's death.
    dead: Box<[AtomicBool]>,
}

/// Up to this many ranks work as one group, wherever they run.
pub const FEW_RANKS: usize = 16;

static SHARED: OnceLock<Segment> = OnceLock::new();
static VERIFIES: AtomicBool = AtomicBool::new(false);

/// Has this process tell its job, as it joins, that it verifies the arguments of its collectives.
pub fn offer_to_verify() {
    VERIFIES.store(true, Relaxed);
}

impl Host {
    fn enter(segment: &'static Segment, index: usize, ranks: usize, engines: usize) -> Self {
        segment.hide_from_dumps();
        let host = Self {
            index,
            crowded: false,
            layout: Layout::of(segment, ranks, engines),
            door: OnceLock::new(),
            dead: (0..ranks).map(|_| AtomicBool::new(false)).collect(),
        };
        let state = &host.layout.rank_states[index];
        state.pid.store(std::process::id(), Relaxed);
        static PROBE: OnceLock<u64> = OnceLock::new();
        let probe = PROBE.get_or_init(|| RandomState::new().hash_one(index));
        state.probe_address.store(std::ptr::from_ref(probe).expose_provenance() as u64, Relaxed);
        state.probe_value.store(*probe, Relaxed);
        for (all, mine) in host.layout.common.cpus.iter().zip(cpus::affinity()).filter(|(_, mine)| *mine != 0) {
            all.fetch_or(mine, Relaxed);
        }
        if !VERIFIES.load(Relaxed) {
            host.note_unverified();
        }
        host
    }

    /// A segment of the same layout that no other rank will ever see.
    pub fn private(index: usize, ranks: usize) -> Result<Self> {
        static SEGMENT: OnceLock<Segment> = OnceLock::new();
        let (segment, _) = Segment::create(Layout::bytes(ranks, 1))?;
        Ok(Self::enter(SEGMENT.get_or_init(|| segment), index, ranks, 1))
    }

    /// How many engines to make room for, where threads may call MPI at once: one more than a rank could have CPUs.
    pub fn engines_for_threads(ranks: usize) -> Result<usize> {
        let cpus = crate::topology::synthetic_cpus()?.map_or_else(system::online_cpus, |cpus| cpus as usize);
        Ok(if cpus / ranks > 1 { MOST_ENGINES.min(1 + cpus / ranks) } else { 1 })
    }

    /// Tells the others where this rank runs, if they are enough to care.
    fn publish_domains(&self) -> Result<()> {
        if self.ranks() > FEW_RANKS {
            let real = || (self.ranks() <= system::online_cpus()).then(Domains::of_this_cpu);
            let synthetic =
                crate::topology::synthetic_domains(self.index, self.ranks())?.map(|(l3, node)| Domains::new(l3, node));
            self.set_domains(self.index, synthetic.or_else(real).unwrap_or_default());
        }
        Ok(())
    }

    /// Notes where a rank runs.
    pub fn set_domains(&self, rank: usize, Domains { cache, node }: Domains) {
        self.layout.rank_states[rank].cache.store(cache, Relaxed);
        self.layout.rank_states[rank].node.store(node, Relaxed);
    }

    /// Where a rank runs. On a host with few ranks, all seem to be in one place.
    pub fn domains(&self, rank: usize) -> Domains {
        let state = &self.layout.rank_states[rank];
        Domains { cache: state.cache.load(Relaxed), node: state.node.load(Relaxed) }
    }

    /// Makes the segment, has its name published, and waits until the other ranks have joined.
    pub fn found(ranks: usize, engines: usize, publish: impl FnOnce(&[u8]) -> Result<()>) -> Result<Self> {
        let (segment, file) = Segment::create(Layout::bytes(ranks, engines))?;
        let mut host = Self::enter(SHARED.get_or_init(|| segment), 0, ranks, engines);
        host.publish_domains()?;
        host.layout.common.cookie.store(RandomState::new().hash_one(ranks), Relaxed);
        let synthetic_cpus = crate::topology::synthetic_cpus()?;
        host.layout.common.synthetic_cpus.store(synthetic_cpus.unwrap_or(0), Relaxed);
        if ranks == 1 {
            return publish(&[]).map(|()| host);
        }
        let (offer, common) = (Offer::new(file, ranks)?, host.layout.common);
        publish(&offer.name.to_bytes())?;
        let quota = cgroup::cpus().unwrap_or(u32::MAX);
        offer.serve_until(|| common.attached.load(Acquire) as usize == ranks - 1)?;
        let real_cpus = host.real_cpus().min(quota).max(1);
        common.is_really_crowded.store((ranks as u32 > real_cpus).into(), Relaxed);
        common.verdict.store((ranks as u32).div_ceil(synthetic_cpus.unwrap_or(real_cpus)), Release);
        host.heed_verdict();
        sync::wake_all(&common.verdict);
        Ok(host)
    }

    /// Maps the segment that the first rank has made, and waits until all have.
    pub fn join(name: Name, index: usize, ranks: usize, engines: usize) -> Result<Self> {
        let file = name.open().map_or_else(|| name.request(), Ok)?;
        let segment = Segment::map(file, Layout::bytes(ranks, engines))?;
        let mut host = Self::enter(SHARED.get_or_init(|| segment), index, ranks, engines);
        host.publish_domains()?;
        if host.layout.common.attached.fetch_add(1, AcqRel) as usize == ranks - 2 {
            name.knock();
        }
        while host.layout.common.verdict.load(Acquire) == 0 {
            sync::wait(&host.layout.common.verdict, 0, host.longest_sleep());
        }
        host.heed_verdict();
        Ok(host)
    }

    fn heed_verdict(&mut self) {
        self.crowded = self.layout.common.verdict.load(Relaxed) > 1;
    }

    /// Whether all ranks of the job have [offered to verify](offer_to_verify); until it has a network, all of this host.
    #[inline(always)]
    pub fn do_all_verify(&self) -> bool {
        self.layout.common.has_unverified.load(Relaxed) == 0
    }

    pub(crate) fn note_unverified(&self) {
        self.layout.common.has_unverified.store(1, Relaxed);
    }

    /// How many ranks the host has.
    pub fn ranks(&self) -> usize {
        self.layout.rank_states.len()
    }

    /// Whether the ranks outnumber the real CPUs, even if `KEEL_TOPOLOGY` hides that. It only bounds how long a rank
    /// keeps its CPU from the others, and chooses no protocol.
    pub fn is_really_crowded(&self) -> bool {
        self.layout.common.is_really_crowded.load(Relaxed) != 0
    }

    /// How many CPUs the ranks may run on, or seem to.
    pub fn cpus(&self) -> u32 {
        Some(self.layout.common.synthetic_cpus.load(Relaxed))
            .filter(|&cpus| cpus > 0)
            .unwrap_or_else(|| self.real_cpus())
    }

    fn real_cpus(&self) -> u32 {
        self.layout.common.cpus.iter().map(|word| word.load(Relaxed).count_ones()).sum()
    }

    /// The bell that this rank's threads sleep on.
    pub fn own_bell(&self) -> &Bell {
        self.bell(self.index)
    }

    /// That of any rank.
    pub fn bell(&self, rank: usize) -> &'static Bell {
        &self.layout.rank_states[rank].bell
    }

    /// Wakes the threads of a rank, if any sleep.
    #[inline(always)]
    pub fn wake(&self, rank: usize) {
        if self.layout.rank_states[rank].bell.ring() {
            self.knock(rank);
        }
    }

    #[cold]
    fn knock(&self, rank: usize) {
        if self.layout.rank_states[rank].has_door.load(Acquire) != 0 {
            door::knock(self.door.get(), self.cookie(), rank);
        }
    }

    /// A random number that the ranks of the host share. It is no secret.
    pub fn cookie(&self) -> u64 {
        self.layout.common.cookie.load(Relaxed)
    }

    /// The time limit of a sleep. It grows with the ranks, so that those of a host wake a thousand times a second at most.
    pub fn longest_sleep(&self) -> Duration {
        Duration::from_millis(self.ranks().max(100) as u64)
    }

    /// Wakes the other threads of this process, after a change that no neighbour tells them of.
    #[inline]
    pub fn wake_own(&self) {
        self.wake(self.index);
    }

    /// Has wake-ups come by a socket too. One thread calls it at a time.
    pub fn listen_for_knocks(&self) -> Result<()> {
        if self.door.get().is_none() {
            let door = Door::open(self.cookie(), self.index)?;
            self.door.get_or_init(|| door);
            self.layout.rank_states[self.index].has_door.store(1, SeqCst);
        }
        Ok(())
    }

    /// Sleeps until this rank is woken, one of the `others` is readable, or the time is up.
    pub fn await_knock<'a>(&'a self, others: impl Iterator<Item = BorrowedFd<'a>>, time: Duration) {
        self.door.get().map(|door| door.wait(others, time)).unwrap_or_default()
    }

    /// The process id of a rank, as that sees it.
    pub fn pid(&self, rank: usize) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.layout.rank_states[rank].pid.load(Relaxed) as i32)
    }

    /// Notes that a rank has died, so that nothing waits for what it has left half done.
    pub fn note_death(&self, rank: usize) {
        self.dead[rank].store(true, Release);
    }

    /// Whether that has been noted of a rank.
    pub fn is_dead(&self, rank: usize) -> bool {
        self.dead.get(rank).is_some_and(|is_dead| is_dead.load(Acquire))
    }

    /// Whether a rank of the host has asked the launcher to end the job.
    pub fn is_aborting(&self) -> bool {
        self.layout.common.aborting.load(Relaxed) != 0
    }

    /// True for the first rank of the host that asks.
    pub fn is_first_to_abort(&self) -> bool {
        self.layout.common.aborting.swap(1, Relaxed) == 0
    }

    /// True for the first rank of the host that asks.
    pub fn is_first_to_lack_locked_memory(&self) -> bool {
        self.layout.common.lacks_locked_memory.swap(1, Relaxed) == 0
    }
}
