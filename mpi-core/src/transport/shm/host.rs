//! The one segment that the ranks of a host share, and how they come to share it.

use std::hash::{BuildHasher, RandomState};
use std::os::fd::BorrowedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use std::time::Duration;

use super::area::{AREAS, AreaMemory};
use super::beds::Beds;
use super::bell::Bell;
use super::door::{self, Door};
use super::handover::{Name, Offer};
use super::record::{LINES, Line, Ring};
use super::segment::{Segment, Shared, shared_struct};
use super::tray::{TRAY_LINES, TRAYS_EACH, Tray};
use super::{cpus, sync};
use crate::Result;

/// How many senders can have a ring of their own at one receiver. The others share its inbox.
pub(super) const RINGS: usize = 16;
/// How many sends of one rank can be cancelled or fetched with no help from the other side.
pub(crate) const CLAIMS: usize = 16384;

shared_struct! {
    struct Common {
        /// How many ranks have mapped the segment.
        attached: AtomicU32,
        /// Zero until all have, and then how many of them share a CPU at most.
        verdict: AtomicU32,
        /// The CPUs that any of them may run on.
        cpus: [AtomicU64; cpus::MASK_WORDS],
        /// How many CPUs `KEEL_TOPOLOGY` gives the host instead; zero if it is unset.
        synthetic_cpus: AtomicU32,
        /// Whether the ranks outnumber the real CPUs.
        is_really_crowded: AtomicU32,
        /// Makes the names of the ranks' sockets unique.
        cookie: AtomicU64,
        fence_arrivals: AtomicU32,
        aborting: AtomicU32,
        deadlocked: AtomicU32,
        lacks_locked_memory: AtomicU32,
        /// A bit for each area in use.
        areas: [AtomicU64; AREAS / 64],
    }
}

shared_struct! {
    /// What senders read of a rank. It seldom changes, so it stays in their caches.
    pub(super) struct Porch {
        pub bell: Bell,
        pub congested: AtomicU32,
        pub rings_taken: AtomicU32,
        pub pid: AtomicU32,
        /// Whether it may sleep on descriptors, where a futex cannot wake it.
        pub has_door: AtomicU32,
        /// A word in the owner's private memory, and the value there, which no other process has.
        pub probe_address: AtomicU64,
        pub probe_value: AtomicU64,
        /// Whether any bit of `blocked` is set.
        pub has_blocked: AtomicU32,
        /// The senders that wait for room, by their index modulo 512.
        pub blocked: [AtomicU64; 8],
        /// Where its heap lies in its own memory; zero until it has one.
        pub heap_address: AtomicU64,
        pub heap_name: [AtomicU64; 5],
    }
}

shared_struct! {
    /// The producer's side of an inbox, which senders take in turns.
    pub(super) struct Slot {
        pub taken: AtomicU32,
        pub tail: AtomicU32,
        pub consumed: AtomicU32,
        /// A bit for each of the rank's trays that some rank holds, or has sent.
        trays_in_use: AtomicU32,
    }
}

shared_struct! {
    struct Counter {
        value: AtomicU32,
    }
}

/// The ranks of this host, by their index on it. The segment stays mapped for the life of the process.
pub(crate) struct Host {
    pub index: usize,
    /// Whether there are more ranks than CPUs, so that a rank that spins keeps another from running.
    pub crowded: bool,
    /// Whether more than two share each CPU, so that a given rank is seldom running.
    pub packed: bool,
    common: &'static Common,
    pub(super) porches: &'static [Porch],
    pub(super) slots: &'static [Slot],
    /// For each rank, that of its inbox and then those of its rings.
    counters: &'static [Counter],
    inboxes: &'static [[Line; LINES]],
    rings: &'static [[Line; LINES]],
    trays: &'static [[Line; TRAY_LINES]],
    claims: &'static [[AtomicU32; CLAIMS]],
    pub(super) areas: &'static [AreaMemory],
    /// Two values that each rank has published while the job sets up a network.
    pub notices: &'static [[[AtomicU64; 64]; 2]],
    pub beds: Beds,
    door: OnceLock<Door>,
}

static SHARED: OnceLock<Segment> = OnceLock::new();

/// Lays arrays out one after another. With no segment it only measures them.
struct Carver(Option<&'static Segment>, usize);

impl Carver {
    fn take<T: Shared>(&mut self, count: usize) -> &'static [T] {
        let offset = self.1.next_multiple_of(if size_of::<T>() >= 4096 { 4096 } else { align_of::<T>() });
        self.1 = offset + count * size_of::<T>();
        self.0.map_or(&[], |segment| segment.slice(offset, count))
    }

    fn host(&mut self, index: usize, ranks: usize) -> Option<Host> {
        let rings = RINGS.min(ranks);
        let common: &[Common] = self.take(1);
        let (porches, slots, counters) = (self.take(ranks), self.take(ranks), self.take(ranks * (1 + rings)));
        let (inboxes, rings, claims) = (self.take(ranks), self.take(ranks * rings), self.take(ranks));
        let trays = self.take(ranks * TRAYS_EACH);
        let areas = self.take(if ranks > 1 { AREAS } else { 0 });
        let (notices, beds, common, door) = (self.take(ranks), self.take(ranks), common.first()?, OnceLock::new());
        Some(Host {
            index,
            crowded: false,
            packed: false,
            common,
            porches,
            slots,
            counters,
            inboxes,
            rings,
            trays,
            claims,
            areas,
            notices,
            beds: Beds { all: beds, index, deadlocked: &common.deadlocked },
            door,
        })
    }
}

impl Host {
    fn size(ranks: usize) -> usize {
        let mut carver = Carver(None, 0);
        carver.host(0, ranks);
        carver.1
    }

    fn enter(segment: &'static Segment, index: usize, ranks: usize) -> Self {
        segment.hide_from_dumps();
        let host = Carver(Some(segment), 0).host(index, ranks).expect("the segment is given");
        let porch = &host.porches[index];
        porch.pid.store(std::process::id(), Relaxed);
        static PROBE: OnceLock<u64> = OnceLock::new();
        let probe = PROBE.get_or_init(|| RandomState::new().hash_one(index));
        porch.probe_address.store(std::ptr::from_ref(probe).expose_provenance() as u64, Relaxed);
        porch.probe_value.store(*probe, Relaxed);
        for (all, mine) in host.common.cpus.iter().zip(cpus::affinity()).filter(|(_, mine)| *mine != 0) {
            all.fetch_or(mine, Relaxed);
        }
        host
    }

    /// A segment of the same layout that no other rank will ever see.
    pub fn private(index: usize, ranks: usize) -> Result<Self> {
        static SEGMENT: OnceLock<Segment> = OnceLock::new();
        let (segment, _) = Segment::create(Self::size(ranks))?;
        Ok(Self::enter(SEGMENT.get_or_init(|| segment), index, ranks))
    }

    /// Makes the segment, has its name published, and waits until the other ranks have joined.
    pub fn found(ranks: usize, publish: impl FnOnce(&[u8]) -> Result<()>) -> Result<Self> {
        let (segment, file) = Segment::create(Self::size(ranks))?;
        let mut host = Self::enter(SHARED.get_or_init(|| segment), 0, ranks);
        host.common.cookie.store(RandomState::new().hash_one(ranks), Relaxed);
        let synthetic_cpus = crate::synthetic::cpus()?;
        host.common.synthetic_cpus.store(synthetic_cpus.unwrap_or(0), Relaxed);
        if ranks == 1 {
            return publish(&[]).map(|()| host);
        }
        let (offer, common) = (Offer::new(file, ranks)?, host.common);
        // The first area is that of the communicator of all ranks.
        common.areas[0].store(1, Relaxed);
        publish(&offer.name.to_bytes())?;
        let quota = cpus::quota().unwrap_or(u32::MAX);
        offer.serve_until(|| common.attached.load(Acquire) as usize == ranks - 1)?;
        let real_cpus = host.real_cpus().min(quota).max(1);
        common.is_really_crowded.store((ranks as u32 > real_cpus).into(), Relaxed);
        common.verdict.store((ranks as u32).div_ceil(synthetic_cpus.unwrap_or(real_cpus)), Release);
        host.heed_verdict();
        sync::wake_all(&common.verdict);
        Ok(host)
    }

    /// Maps the segment that the first rank has made, and waits until all have.
    pub fn join(name: Name, index: usize, ranks: usize) -> Result<Self> {
        let file = name.open().map_or_else(|| name.request(), Ok)?;
        let segment = Segment::map(file, Self::size(ranks))?;
        let mut host = Self::enter(SHARED.get_or_init(|| segment), index, ranks);
        if host.common.attached.fetch_add(1, AcqRel) as usize == ranks - 2 {
            name.knock();
        }
        while host.common.verdict.load(Acquire) == 0 {
            sync::wait(&host.common.verdict, 0, host.longest_sleep());
        }
        host.heed_verdict();
        Ok(host)
    }

    fn heed_verdict(&mut self) {
        let ranks_per_cpu = self.common.verdict.load(Relaxed);
        (self.crowded, self.packed) = (ranks_per_cpu > 1, ranks_per_cpu > 2);
    }

    pub fn ranks(&self) -> usize {
        self.porches.len()
    }

    /// Whether the ranks outnumber the real CPUs, even if `KEEL_TOPOLOGY` hides that. It only bounds how long a rank
    /// keeps its CPU from the others, and chooses no protocol.
    pub fn is_really_crowded(&self) -> bool {
        self.common.is_really_crowded.load(Relaxed) != 0
    }

    /// How many CPUs the ranks may run on, or seem to.
    pub fn cpus(&self) -> u32 {
        Some(self.common.synthetic_cpus.load(Relaxed)).filter(|&cpus| cpus > 0).unwrap_or_else(|| self.real_cpus())
    }

    fn real_cpus(&self) -> u32 {
        self.common.cpus.iter().map(|word| word.load(Relaxed).count_ones()).sum()
    }

    pub fn own_bell(&self) -> &Bell {
        &self.porches[self.index].bell
    }

    /// Wakes the threads of a rank, if any sleep.
    #[inline(always)]
    pub fn wake(&self, rank: usize) {
        if self.porches[rank].bell.ring() {
            self.knock(rank);
        }
    }

    #[cold]
    fn knock(&self, rank: usize) {
        if self.porches[rank].has_door.load(Acquire) != 0 {
            door::knock(self.door.get(), self.cookie(), rank);
        }
    }

    /// A random number that the ranks of the host share. It is no secret.
    pub fn cookie(&self) -> u64 {
        self.common.cookie.load(Relaxed)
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
            self.porches[self.index].has_door.store(1, SeqCst);
        }
        Ok(())
    }

    /// Sleeps until this rank is woken, one of the `others` is readable, or the time is up.
    pub fn await_knock<'a>(&'a self, others: impl Iterator<Item = BorrowedFd<'a>>, time: Duration) {
        self.door.get().map(|door| door.wait(others, time)).unwrap_or_default()
    }

    pub fn fence_arrivals(&self) -> &AtomicU32 {
        &self.common.fence_arrivals
    }

    pub fn pid(&self, rank: usize) -> Option<rustix::process::Pid> {
        rustix::process::Pid::from_raw(self.porches[rank].pid.load(Relaxed) as i32)
    }

    /// Whether a rank of the host has asked the launcher to end the job.
    pub fn is_aborting(&self) -> bool {
        self.common.aborting.load(Relaxed) != 0
    }

    /// True for the first rank of the host that asks.
    pub fn is_first_to_abort(&self) -> bool {
        self.common.aborting.swap(1, Relaxed) == 0
    }

    /// True for the first rank of the host that asks.
    pub fn is_first_to_lack_locked_memory(&self) -> bool {
        self.common.lacks_locked_memory.swap(1, Relaxed) == 0
    }

    pub fn claim(&self, rank: usize, index: usize) -> Option<&'static AtomicU32> {
        self.claims.get(rank)?.get(index)
    }

    #[inline]
    pub(super) fn rings_each(&self) -> usize {
        RINGS.min(self.ranks())
    }

    #[inline]
    pub(super) fn inbox(&self, rank: usize) -> Ring {
        Ring { lines: &self.inboxes[rank], consumed: &self.counters[rank * (1 + self.rings_each())].value }
    }

    pub(super) fn ring(&self, rank: usize, number: usize) -> Ring {
        let consumed = &self.counters[rank * (1 + self.rings_each()) + 1 + number].value;
        Ring { lines: &self.rings[rank * self.rings_each() + number], consumed }
    }

    /// The tray that a record names.
    pub(super) fn tray(&self, number: u32) -> Tray {
        Tray { number, lines: &self.trays[number as usize], warm: 0 }
    }

    /// Takes one of a rank's trays that is not in use.
    pub(super) fn take_tray(&self, rank: usize) -> Option<Tray> {
        let take = |bits: u32| (bits.trailing_ones() < TRAYS_EACH as u32).then(|| bits | (bits + 1));
        let before = self.slots[rank].trays_in_use.fetch_update(Acquire, Relaxed, take).ok()?;
        Some(self.tray((rank * TRAYS_EACH) as u32 + before.trailing_ones()))
    }

    pub(super) fn return_tray(&self, number: u32) {
        let (rank, bit) = (number as usize / TRAYS_EACH, number as usize % TRAYS_EACH);
        self.slots[rank].trays_in_use.fetch_and(!(1 << bit), Release);
    }

    /// Takes an area that is not in use.
    pub fn take_area(&self) -> Option<usize> {
        self.common.areas.iter().enumerate().find_map(|(word, bits)| {
            let before = bits.fetch_update(Acquire, Relaxed, |bits| Some(bits | bits.checked_add(1)?)).ok()?;
            Some(64 * word + before.trailing_ones() as usize)
        })
    }

    pub(super) fn return_area(&self, area: usize) {
        self.common.areas[area / 64].fetch_and(!(1 << (area % 64)), Release);
    }
}
