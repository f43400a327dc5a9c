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

/// With `None` a new epoch begins; otherwise it tells whether a round has ended.
pub(super) fn publish(host: &Host, look: Option<bool>, in_flight: u64) {
    let entry = &WaitTable::of(host).all[host.index];
    entry.in_flight.store(in_flight, SeqCst);
    match look {
        None => _ = entry.epoch.fetch_add(1, SeqCst),
        Some(has_ended) => _ = entry.rounds.fetch_add(has_ended.into(), SeqCst),
    }
}

pub(super) struct Prover {
    epochs: Vec<u32>,
    rounds: Vec<u32>,
}

impl Prover {
    pub const fn new() -> Self {
        Self { epochs: Vec::new(), rounds: Vec::new() }
    }

    /// Only the first rank that has not left keeps snapshots.
    pub fn has_proof(&mut self, host: &Host) -> bool {
        let entries = WaitTable::of(host).all;
        if !entries[..host.index].iter().all(WaitEntry::has_left) {
            return false;
        }
        let is_alive = |rank| host.pid(rank).is_some_and(|pid| rustix::process::test_kill_process(pid).is_ok());
        let is_gone = |rank: usize| entries[rank].has_left() && !(entries[rank].is_exiting() && is_alive(rank));
        let has_looked = |(rank, before): (usize, &u32)| {
            is_gone(rank) || entries[rank].rounds.load(SeqCst).wrapping_sub(*before) >= ROUNDS
        };
        // The epochs are read before the rounds of a snapshot, and after those that are compared with it.
        let all_have_looked = self.rounds.iter().enumerate().all(has_looked);
        let in_flight = entries.iter().fold(0, |sum, entry| entry.in_flight.load(SeqCst).wrapping_add(sum));
        let epochs: Vec<_> = entries.iter().map(|entry| entry.epoch.load(SeqCst)).collect();
        if epochs == self.epochs && in_flight == 0 {
            return all_have_looked;
        }
        *self = Self { epochs, rounds: entries.iter().map(|entry| entry.rounds.load(SeqCst)).collect() };
        false
    }
}
