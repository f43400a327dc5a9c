//! What the ranks of a host tell each other of their long waits.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use std::time::Duration;

use mpi_base::report;
use mpi_fabric::host::Host;
use mpi_fabric::host::layout::Loan;
use mpi_fabric::host::segment::shared_struct;
use mpi_fabric::host::words::{load, store};
use mpi_roster::{MAX_STATEMENT, Statement};

use crate::observe::check::hold::Remedy;

/// How long the ranks of a deadlocked job have to say what they wait for.
pub(super) const HEARING: Duration = Duration::from_secs(5);
/// How long they have in any case, which lets further threads speak.
pub(super) const PAUSE: Duration = Duration::from_millis(50);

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
        /// A length, then the bytes.
        statement: [AtomicU64; 1 + MAX_STATEMENT / 8],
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
pub(crate) struct WaitTable<'a> {
    pub all: &'static [WaitEntry],
    host: &'a Host,
}

/// Ends a job that is deadlocked, with the lines that say what its ranks wait for.
pub(super) fn end_job(report: &str) -> ! {
    report::abort(
        1,
        &format!("deadlock: every rank waits in MPI or has finalised, and no message is under way.{report}"),
    )
}

impl<'a> WaitTable<'a> {
    pub fn of(host: &'a Host) -> Self {
        const { assert!(size_of::<WaitEntry>() <= Loan::Waits.bytes(1)) };
        Self { all: &host.layout.lend(Loan::Waits)[..host.ranks()], host }
    }

    pub fn set_presence(&self, presence: Presence) {
        self.all[self.host.index].epoch.fetch_add(1, SeqCst);
        self.all[self.host.index].presence.store(presence as u32, SeqCst);
    }

    fn wake_all(&self) {
        (0..self.all.len()).for_each(|rank| self.host.wake(rank));
    }

    pub(super) fn open_hearing(&self) -> Hearing {
        let hearing = Hearing(self.all[0].stage.fetch_or(1, SeqCst) / 2 + 1);
        self.wake_all();
        hearing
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
    pub(super) fn close_hearing(&self, hearing: Hearing, remedy: Remedy, report: &str) {
        store(self.host.layout.lend(Loan::Report), report.as_bytes());
        self.all[0].chosen.store(remedy as u32, SeqCst);
        self.all[0].stage.store(2 * hearing.0, SeqCst);
        self.wake_all();
    }

    /// The last hearing that is over, and what it has chosen.
    pub(super) fn last_choice(&self) -> (Hearing, Remedy) {
        (Hearing(self.all[0].stage.load(SeqCst) / 2), REMEDIES[self.all[0].chosen.load(SeqCst) as usize])
    }

    pub(super) fn write(&self, hearing: Hearing, statement: &Statement, offered: Remedy) {
        let entry = &self.all[self.host.index];
        store(&entry.statement, &statement.encode());
        entry.offered.store(offered as u32, SeqCst);
        entry.hearing.store(hearing.0, SeqCst);
    }

    /// What the last hearing was closed with.
    pub(super) fn last_report(&self) -> String {
        String::from_utf8_lossy(&load(self.host.layout.lend(Loan::Report))).into_owned()
    }

    pub(super) fn has_heard_all(&self, hearing: Hearing) -> bool {
        (0..self.all.len()).all(|rank| self.is_out(rank) || self.all[rank].hearing.load(SeqCst) == hearing.0)
    }

    /// Whether a rank has left or died.
    pub(super) fn is_out(&self, rank: usize) -> bool {
        self.all[rank].has_left() || self.host.is_dead(rank)
    }

    /// What each rank has said in a hearing.
    pub(super) fn statements(&self, hearing: Hearing) -> Vec<Statement> {
        let of = |(rank, entry): (usize, &WaitEntry)| match entry.hearing.load(SeqCst) == hearing.0 {
            _ if entry.has_left() => Statement::new("has called MPI_Finalize"),
            _ if self.host.is_dead(rank) => Statement::new("has died"),
            true => Statement::decode(&load(&entry.statement)),
            false => Statement::new("in an MPI call"),
        };
        self.all.iter().enumerate().map(of).collect()
    }
}
