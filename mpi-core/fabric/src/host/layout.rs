//! What lies where in the segment of a host. All but the first two and the loans have an element for each rank. The parts from
//! `InboxTail` to the trays have one for each *port*: an engine of a rank, which talks to the same engine of the others.
//!
//! ```text
//! Common        arrivals, CPUs and flags of the whole host
//! CpuState      when a rank has last given way on a CPU
//! RankState     a bell, and what else senders read of a rank
//! InboxTail     the lock and the tail of its inbox
//! RingTable     which of its rings are taken
//! Counter       how far it has read its inbox and each of its rings
//! inbox         256 KiB that senders take turns at
//! rings         up to 16 x 256 KiB, each for one busy sender
//! claims        a word for each of its rendezvous
//! balls         two lines for each other rank, up to 512
//! trays         32 x 64 KiB that travel with their payloads
//! notices       two values that it publishes while the job opens a network
//! loans         lent whole to higher layers: see `Loan`
//! ```
//!
//! A page takes up memory only once it is touched.

use super::bell::Bell;
use super::cpus;
use super::segment::{Segment, Shared, shared_struct};
use super::sync::{AtomicU32, AtomicU64};

/// The bytes of a cache line.
pub const LINE: usize = 64;
/// The lines of an inbox or a ring.
pub(crate) const LINES: usize = 4096;
/// How many senders can have a ring of their own at one receiver. The others share its inbox.
pub(crate) const RINGS: usize = 16;
/// Only the first so many ranks of a host have balls, so that memory stays linear in ranks.
const BALLS: usize = 512;
/// CPUs whose numbers differ by this share their state.
const CPUS: usize = 256;
/// How many engines a process can have.
pub const MOST_ENGINES: usize = 16;
/// How many sends of one rank can be cancelled or fetched with no help from the other side.
pub const CLAIMS: usize = 16384;
/// How many trays the segment has for each rank, and the most that a rank keeps.
pub(crate) const TRAYS_EACH: usize = 32;
pub(crate) const TRAY_LINES: usize = (64 << 10) / LINE;

/// A cache line.
#[repr(C, align(64))]
pub struct Line(pub [AtomicU64; LINE / 8]);

// SAFETY: an array of atomics.
#[allow(unsafe_code)]
unsafe impl Shared for Line {}

shared_struct! {
    pub(super) struct Common {
        /// How many ranks have mapped the segment.
        pub attached: AtomicU32,
        /// Zero until all have, and then how many of them share a CPU at most.
        pub verdict: AtomicU32,
        /// The CPUs that any of them may run on.
        pub cpus: [AtomicU64; cpus::MASK_WORDS],
        /// How many CPUs `KEEL_TOPOLOGY` gives the host instead; zero if it is unset.
        pub synthetic_cpus: AtomicU32,
        /// Whether the ranks outnumber the real CPUs.
        pub is_really_crowded: AtomicU32,
        /// Makes the names of the ranks' sockets unique.
        pub cookie: AtomicU64,
        pub aborting: AtomicU32,
        /// Whether any rank of the job leaves its collectives unverified.
        pub has_unverified: AtomicU32,
        pub lacks_locked_memory: AtomicU32,
    }
}

shared_struct! {
    /// Times in nanoseconds. Only a crowded host keeps them.
    pub(super) struct CpuState {
        /// When a rank has given way; zero once any has come back.
        pub left_at: AtomicU64,
        /// That time for the last whole time slice in which none has.
        pub hogged_since: AtomicU64,
    }
}

shared_struct! {
    /// What senders read of a rank. It seldom changes, so it stays in their caches.
    pub(crate) struct RankState {
        pub bell: Bell,
        /// A bit for each of its engines that has too much unexpected data.
        pub congested: AtomicU32,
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
        /// Its `Domains`.
        pub cache: AtomicU32,
        pub node: AtomicU32,
        /// How many fences it has come to, in a job that has a network on one host.
        pub fences: AtomicU32,
    }
}

shared_struct! {
    /// The producer's side of an inbox, which senders take in turns.
    pub(crate) struct InboxTail {
        /// The index of the sender whose turn it is, plus one; or zero.
        pub taken: AtomicU32,
        pub tail: AtomicU32,
        pub consumed: AtomicU32,
        /// A bit for each of the rank's trays that some rank holds, or has sent.
        pub trays_in_use: AtomicU32,
    }
}

shared_struct! {
    pub(crate) struct RingTable {
        /// A bit for each ring. Its sender sets it, and the receiver clears it once the sender has left.
        pub in_use: AtomicU32,
        /// Whether a busy sender has found none.
        pub is_wanted: AtomicU32,
    }
}

shared_struct! {
    pub(crate) struct Counter {
        pub value: AtomicU32,
    }
}

shared_struct! {
    struct Ball {
        lines: [Line; 2],
    }
}

/// A part of the segment that a higher layer lays out by itself. It is all zero at first.
#[derive(Clone, Copy)]
pub enum Loan {
    /// For collectives that send no messages.
    Boards,
    /// For the shortest of those on a crowded host.
    Areas,
    /// For what the ranks tell each other of their long waits.
    Waits,
    /// For the mistakes that the checker has reported.
    Mistakes,
    /// For the report on the last deadlock that the checker has ended.
    Report,
    /// For the locks of windows over the program's own memory.
    Windows,
}

impl Loan {
    /// Its size on a host with so many ranks.
    pub const fn bytes(self, ranks: usize) -> usize {
        match self {
            Self::Boards | Self::Areas if ranks == 1 => 0,
            Self::Boards => ranks * (10 << 20),
            Self::Areas => 65 << 20,
            Self::Waits => ranks * (mpi_roster::MAX_STATEMENT + 64).next_multiple_of(128),
            Self::Mistakes => 4096,
            Self::Report => 32 << 10,
            Self::Windows => ranks * (16 << 10),
        }
    }
}

/// The parts of a segment.
pub struct Layout {
    pub(super) common: &'static Common,
    pub(super) cpu_states: &'static [CpuState],
    pub(crate) rank_states: &'static [RankState],
    pub(crate) inbox_tails: &'static [InboxTail],
    pub(crate) ring_tables: &'static [RingTable],
    /// For each port, that of its inbox and then those of its rings.
    pub(crate) counters: &'static [Counter],
    pub(crate) inboxes: &'static [[Line; LINES]],
    pub(crate) rings: &'static [[Line; LINES]],
    pub(crate) claims: &'static [[AtomicU32; CLAIMS]],
    balls: &'static [Ball],
    pub(crate) trays: &'static [[Line; TRAY_LINES]],
    pub(crate) notices: &'static [[[AtomicU64; 64]; 2]],
    segment: &'static Segment,
    /// By [`Loan`], where it begins.
    loans: [usize; 6],
}

/// Lays arrays out one after another. With no segment it only measures them.
struct Carver {
    segment: Option<&'static Segment>,
    end: usize,
}

impl Carver {
    const PAGE: usize = 4096;

    fn skip(&mut self, bytes: usize, alignment: usize) -> usize {
        let offset = self.end.next_multiple_of(alignment);
        self.end = offset + bytes;
        offset
    }

    fn take<T: Shared>(&mut self, count: usize) -> &'static [T] {
        let alignment = if size_of::<T>() >= Self::PAGE { Self::PAGE } else { align_of::<T>() };
        let offset = self.skip(count * size_of::<T>(), alignment);
        self.segment.map_or(&[], |segment| segment.slice(offset, count))
    }

    fn carve(&mut self, ranks: usize, engines: usize) -> Option<Layout> {
        let (common, ports) = (self.take(1), ranks * engines);
        Some(Layout {
            cpu_states: self.take(CPUS),
            rank_states: self.take(ranks),
            inbox_tails: self.take(ports),
            ring_tables: self.take(ports),
            counters: self.take(ports * (1 + RINGS.min(ranks))),
            inboxes: self.take(ports),
            rings: self.take(ports * RINGS.min(ranks)),
            claims: self.take(ports),
            balls: self.take(ports * BALLS.min(ranks)),
            trays: self.take(ports * TRAYS_EACH),
            notices: self.take(ranks),
            loans: [Loan::Boards, Loan::Areas, Loan::Waits, Loan::Mistakes, Loan::Report, Loan::Windows]
                .map(|loan| self.skip(loan.bytes(ranks), Self::PAGE)),
            // These come last, so that all has been measured by then.
            common: common.first()?,
            segment: self.segment?,
        })
    }
}

impl Layout {
    /// The bytes of the segment of so many ranks, with so many engines each.
    pub(super) fn bytes(ranks: usize, engines: usize) -> usize {
        let mut carver = Carver { segment: None, end: 0 };
        carver.carve(ranks, engines);
        carver.end
    }

    pub(super) fn of(segment: &'static Segment, ranks: usize, engines: usize) -> Self {
        Carver { segment: Some(segment), end: 0 }.carve(ranks, engines).expect("the segment is given")
    }

    /// How many engines of each rank it has room for.
    pub fn engines(&self) -> usize {
        self.inboxes.len() / self.rank_states.len()
    }

    /// The number of the port of a rank's engine.
    #[inline(always)]
    pub fn port(&self, engine: usize, rank: usize) -> usize {
        engine * self.rank_states.len() + rank
    }

    /// One of the claim words of a rank's engine.
    pub fn claim(&self, engine: usize, rank: usize, index: usize) -> Option<&'static AtomicU32> {
        self.claims.get(self.port(engine, rank))?.get(index)
    }

    /// The ball that a rank's engine has for its rallies with another rank.
    pub(crate) fn ball(&self, engine: usize, rank: usize, other: usize) -> Option<&'static [Line; 2]> {
        let each = BALLS.min(self.rank_states.len());
        (other < each).then(|| &self.balls[self.port(engine, rank) * each + other].lines)
    }

    /// How many private rings each port has.
    #[inline]
    pub fn rings_each(&self) -> usize {
        RINGS.min(self.rank_states.len())
    }

    /// A loan, as an array of as many values as it holds.
    pub fn lend<T: Shared>(&self, loan: Loan) -> &'static [T] {
        self.segment.slice(self.loans[loan as usize], loan.bytes(self.rank_states.len()) / size_of::<T>())
    }
}
