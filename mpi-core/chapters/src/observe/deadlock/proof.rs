//! The proof that the ranks of a host can never go on.
//!
//! A rank counts its *epochs*: a new one begins whenever it has done anything, or may yet. It also counts its *rounds*:
//! in each, all its threads have looked for work and found none. If no rank begins an epoch while every rank does a
//! whole round, each has looked at a state that nobody is left to change. Time plays no part, so a rank that computes
//! or is stopped, and so does no rounds, holds the proof off for ever.

use std::sync::atomic::Ordering::SeqCst;

use mpi_fabric::host::Host;

use super::waits::{WaitEntry, WaitTable};

/// The first round may have begun before the snapshot, and the second may count a look from before it.
const ROUNDS: u32 = 3;

pub(super) fn begin_epoch(host: &Host) {
    WaitTable::of(host).all[host.index].epoch.fetch_add(1, SeqCst);
}

/// With `None` a new epoch begins; otherwise it tells whether a round has ended.
pub(super) fn publish(host: &Host, look: Option<bool>, in_flight: u64) {
    let entry = &WaitTable::of(host).all[host.index];
    entry.in_flight.store(in_flight, SeqCst);
    match look {
        None => begin_epoch(host),
        Some(has_ended) => _ = entry.rounds.fetch_add(has_ended.into(), SeqCst),
    }
}

/// The counts of a host's ranks at some moment.
pub(super) struct Snapshot {
    pub epochs: Vec<u32>,
    /// The packets that they have given the network, less those that they have got; wrapping.
    pub in_flight: u64,
    rounds: Vec<u32>,
}

/// What the ranks of a host have done since a snapshot.
#[derive(PartialEq, Eq)]
pub(super) enum Standing {
    Changed,
    /// Nothing, as far as they have said.
    Early,
    /// They have all looked for work in vain.
    Stuck,
}

fn epochs(entries: &[WaitEntry]) -> Vec<u32> {
    entries.iter().map(|entry| entry.epoch.load(SeqCst)).collect()
}

// The epochs are read before all else in a snapshot, and after the rounds that are compared with it.
impl Snapshot {
    pub fn take(host: &Host) -> Self {
        let entries = WaitTable::of(host).all;
        Self {
            epochs: epochs(entries),
            in_flight: entries.iter().fold(0, |sum, entry| entry.in_flight.load(SeqCst).wrapping_add(sum)),
            rounds: entries.iter().map(|entry| entry.rounds.load(SeqCst)).collect(),
        }
    }

    pub fn compare(&self, host: &Host) -> Standing {
        let entries = WaitTable::of(host).all;
        let is_alive = |rank| host.pid(rank).is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok());
        let is_gone = |rank: usize| {
            host.is_dead(rank) || (entries[rank].has_left() && !(entries[rank].is_exiting() && is_alive(rank)))
        };
        let has_looked = |(rank, before): (usize, &u32)| {
            is_gone(rank) || entries[rank].rounds.load(SeqCst).wrapping_sub(*before) >= ROUNDS
        };
        let standing = if self.rounds.iter().enumerate().all(has_looked) { Standing::Stuck } else { Standing::Early };
        if epochs(entries) == self.epochs { standing } else { Standing::Changed }
    }
}

/// For a job on one host. Only the first rank that has not left keeps a snapshot.
pub(super) fn has_proof(host: &Host, snapshot: &mut Option<Snapshot>) -> bool {
    if !(0..host.index).all(|rank| WaitTable::of(host).is_out(rank)) {
        return false;
    }
    let standing = snapshot.as_ref().filter(|it| it.in_flight == 0).map_or(Standing::Changed, |it| it.compare(host));
    if standing == Standing::Changed {
        *snapshot = Some(Snapshot::take(host));
    }
    standing == Standing::Stuck
}
