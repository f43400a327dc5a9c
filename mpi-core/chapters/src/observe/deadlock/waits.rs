//! What the ranks of a host tell each other of their long waits.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};

use mpi_fabric::host::Host;
use mpi_fabric::host::layout::Loan;
use mpi_fabric::host::segment::shared_struct;
use mpi_roster::{MAX_STATEMENT, Statement};

use crate::observe::check::hold::Remedy;

shared_struct! {
    pub(crate) struct WaitEntry {
        pub epoch: AtomicU32,
        pub rounds: AtomicU32,
        /// The packets that the rank has given the network, less those that it has got; wrapping.
        pub in_flight: AtomicU64,
        presence: AtomicU32,
        /// In the first entry: twice the number of the [`Hearing`]s that are over, and one more during the next.
        stage: AtomicU32,
        /// In the first entry: the [`Remedy`] that the last hearing has chosen.
        chosen: AtomicU32,
        /// The hearing that the rank has last spoken in, and what it could release then.
        hearing: AtomicU32,
        offered: AtomicU32,
        len: AtomicU32,
        statement: [AtomicU64; MAX_STATEMENT / 8],
    }
}

/// The time in which the ranks of a deadlocked job say what they wait for. They are counted from 1, since a job goes on
/// after one if the checker has something to release.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Hearing(pub u32);

const REMEDIES: [Remedy; 3] = [Remedy::Nothing, Remedy::Everything, Remedy::AwaitedSends];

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

    pub(super) fn open_hearing(&self) -> Hearing {
        Hearing(self.all[0].stage.fetch_or(1, SeqCst) / 2 + 1)
    }

    /// The one that is under way.
    pub(super) fn hearing(&self) -> Option<Hearing> {
        Some(self.all[0].stage.load(SeqCst)).filter(|stage| stage % 2 == 1).map(|stage| Hearing(stage / 2 + 1))
    }

    /// The best that any rank has offered in a hearing.
    pub(super) fn best_offer(&self, hearing: Hearing) -> Remedy {
        let heard = self.all.iter().filter(|entry| entry.hearing.load(SeqCst) == hearing.0);
        heard.map(|entry| REMEDIES[entry.offered.load(SeqCst) as usize]).max().unwrap_or(Remedy::Nothing)
    }

    /// Lets the job go on.
    pub(super) fn close_hearing(&self, hearing: Hearing, remedy: Remedy) {
        self.all[0].chosen.store(remedy as u32, SeqCst);
        self.all[0].stage.store(2 * hearing.0, SeqCst);
    }

    /// The last hearing that is over, and what it has chosen.
    pub(super) fn last_choice(&self) -> (Hearing, Remedy) {
        (Hearing(self.all[0].stage.load(SeqCst) / 2), REMEDIES[self.all[0].chosen.load(SeqCst) as usize])
    }

    pub(super) fn write(&self, hearing: Hearing, statement: &Statement, offered: Remedy) {
        let (entry, mut bytes) = (&self.all[self.index], statement.encode());
        let len = bytes.len().min(MAX_STATEMENT);
        bytes.resize(MAX_STATEMENT, 0);
        entry
            .statement
            .iter()
            .zip(bytes.as_chunks().0)
            .for_each(|(word, &bytes)| word.store(u64::from_ne_bytes(bytes), Relaxed));
        entry.len.store(len as u32, Relaxed);
        entry.offered.store(offered as u32, SeqCst);
        entry.hearing.store(hearing.0, SeqCst);
    }

    /// The lines of a report, from what each rank has said in a hearing.
    pub(super) fn report(&self, hearing: Hearing) -> String {
        let said = (0..self.all.len()).map(|rank| self.statement(hearing, rank));
        let statements: Vec<_> = said.map(|it| it.unwrap_or_else(|| Statement::new("in an MPI call"))).collect();
        mpi_roster::report(&statements, true)
    }

    pub(super) fn statement(&self, hearing: Hearing, rank: usize) -> Option<Statement> {
        let entry = &self.all[rank];
        if entry.has_left() {
            return Some(Statement::new("has called MPI_Finalize"));
        }
        let len = (entry.hearing.load(SeqCst) == hearing.0).then(|| entry.len.load(Relaxed) as usize)?;
        let bytes: Vec<_> =
            entry.statement.iter().flat_map(|word| word.load(Relaxed).to_ne_bytes()).take(len).collect();
        Some(Statement::decode(&bytes))
    }
}
