//! Reports each mistake as it is found, and once for a host however often its ranks make it.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use mpi_base::{Guarded, Peer, digest, peer, report};
use mpi_fabric::host::layout::Loan;
use mpi_fabric::job::Job;

use crate::observe::origin::Origin;
use crate::runtime::{self, contact};

/// Whether this process has to fail the job by its own exit status.
static OWES_FAILURE: AtomicBool = AtomicBool::new(false);

/// A mistake, with the calls that make it up.
pub(in crate::observe) struct Finding {
    headline: &'static str,
    origins: BTreeSet<Origin>,
    lines: String,
}

/// True for the first rank of the job that asks about a key; under another launcher, of each host. It is false for all
/// once the host has had 512.
pub(super) fn is_first_to_find(key: impl Hash) -> bool {
    static SEEN: Guarded<BTreeSet<u64>> = Guarded::new(BTreeSet::new());
    let key = digest(key).max(1);
    let takes_place = |place: &AtomicU64| match place.compare_exchange(0, key, Relaxed, Relaxed) {
        Ok(_) => Some(true),
        Err(other) => (other == key).then_some(false),
    };
    let is_first = |table: &[AtomicU64]| table.iter().find_map(takes_place) == Some(true);
    let is_first_in = |job: &Job| {
        is_first(job.host.layout.lend(Loan::Mistakes))
            && runtime::launcher().is_none_or(|launcher| launcher.is_first_to_say(key ^ job.id))
    };
    let is_new = SEEN.lock().insert(key);
    is_new && contact::joined().is_none_or(is_first_in)
}

/// Whether a mistake has been reported that the launcher does not know of.
pub(super) fn owes_failure() -> bool {
    OWES_FAILURE.load(Relaxed)
}

impl Finding {
    pub fn new(headline: &'static str) -> Self {
        Self { headline, origins: BTreeSet::new(), lines: String::new() }
    }

    /// Adds a call of some ranks of `MPI_COMM_WORLD`, with what it does.
    pub fn by_ranks(self, ranks: &[usize], origin: &Origin, deed: &str) -> Self {
        let space = if deed.is_empty() { "" } else { " " };
        self.about(origin).saying(&format!("\n      {}: {origin}{space}{deed}", mpi_roster::name_ranks(ranks)))
    }

    pub fn by(self, rank: Peer, origin: &Origin, deed: &str) -> Self {
        self.by_ranks(&[rank as usize], origin, deed)
    }

    pub fn by_this_rank(self, origin: &Origin, deed: &str) -> Self {
        self.by(peer::this().or_else(peer::expected_rank).unwrap_or(0), origin, deed)
    }

    /// Adds a call that tells it from other mistakes of its kind.
    pub fn about(mut self, origin: &Origin) -> Self {
        self.origins.insert(origin.clone());
        self
    }

    /// Adds lines, each of which begins with a line break.
    pub fn saying(mut self, lines: &str) -> Self {
        self.lines += lines;
        self
    }

    fn text(&self, level: &str, remedy: &str) -> String {
        format!("{level}: {}.{}\n      {remedy}", self.headline, self.lines)
    }

    /// Prints it, unless that has been done. True if it did.
    fn print(&self, level: &str, remedy: &str) -> bool {
        let is_new = is_first_to_find((self.headline, &self.origins));
        if is_new {
            report::warn(&self.text(level, remedy));
        }
        is_new
    }

    pub fn warn(self, remedy: &str) {
        self.print("warning", remedy);
    }

    /// The job goes on, and fails at its end.
    pub fn report(self, remedy: &str) {
        if self.print("mistake", remedy) && !runtime::launcher().is_some_and(|launcher| launcher.count_mistake()) {
            OWES_FAILURE.store(true, Relaxed);
        }
    }

    /// For a mistake after which the job cannot go on.
    pub fn end_job(self, remedy: &str) -> ! {
        report::abort(1, &self.text("mistake", remedy))
    }
}
