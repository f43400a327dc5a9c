//! What the ranks of a host tell each other of their long waits.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use mpi_fabric::host::Host;
use mpi_fabric::host::layout::Loan;
use mpi_fabric::host::segment::shared_struct;
use mpi_roster::{MAX_STATEMENT, Statement};

shared_struct! {
    pub(crate) struct WaitEntry {
        pub epoch: AtomicU32,
        pub rounds: AtomicU32,
        /// The packets that the rank has given the network, less those that it has got; wrapping.
        pub in_flight: AtomicU64,
        presence: AtomicU32,
        /// In the first entry: whether a deadlock has been proved.
        deadlocked: AtomicU32,
        /// Zero until there is a statement.
        len: AtomicU32,
        statement: [AtomicU64; MAX_STATEMENT / 8],
    }
}

/// Whether a rank is still in its job.
pub(crate) enum Presence {
    Present,
    Left,
    /// It has left from a handler of `exit`. A later handler, or a destructor, may come back with a session.
    Exiting,
}

impl WaitEntry {
    pub fn has_left(&self) -> bool {
        self.presence.load(SeqCst) != Presence::Present as u32
    }

    pub fn is_exiting(&self) -> bool {
        self.presence.load(SeqCst) == Presence::Exiting as u32
    }
}

/// An entry for each rank of the host.
pub(crate) struct WaitTable {
    pub all: &'static [WaitEntry],
    index: usize,
}

impl WaitTable {
    pub fn of(host: &Host) -> Self {
        const { assert!(size_of::<WaitEntry>() <= Loan::Waits.bytes(1)) };
        Self { all: &host.layout.lend(Loan::Waits)[..host.ranks()], index: host.index }
    }

    pub fn set_presence(&self, presence: Presence) {
        self.all[self.index].epoch.fetch_add(1, SeqCst);
        self.all[self.index].presence.store(presence as u32, SeqCst);
    }

    pub fn declare_deadlock(&self) {
        self.all[0].deadlocked.store(1, SeqCst);
    }

    pub fn is_deadlocked(&self) -> bool {
        self.all[0].deadlocked.load(SeqCst) != 0
    }

    pub fn write(&self, statement: &Statement) {
        let (entry, mut bytes) = (&self.all[self.index], statement.encode());
        let len = bytes.len().min(MAX_STATEMENT);
        bytes.resize(MAX_STATEMENT, 0);
        entry
            .statement
            .iter()
            .zip(bytes.as_chunks().0)
            .for_each(|(word, &bytes)| word.store(u64::from_ne_bytes(bytes), Relaxed));
        entry.len.store(len as u32, Release);
    }

    pub fn statement(&self, rank: usize) -> Option<Statement> {
        let entry = &self.all[rank];
        if entry.has_left() {
            return Some(Statement::new("has called MPI_Finalize"));
        }
        let len = Some(entry.len.load(Acquire) as usize).filter(|&len| len > 0)?;
        let bytes: Vec<_> =
            entry.statement.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).take(len).collect();
        Some(Statement::decode(&bytes))
    }
}
