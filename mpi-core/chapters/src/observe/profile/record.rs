//! What one rank has measured.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use mpi_base::Peer;
use serde::{Deserialize, Serialize};

use super::timeline::{Events, Timeline};
use crate::observe::origin::Origin;

/// The sums over some calls. Times are in seconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub calls: u64,
    pub time: f64,
    /// A part of the time.
    pub waited: f64,
    pub bytes: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.time += other.time;
        self.waited += other.waited;
        self.bytes += other.bytes;
    }
}

/// How many operations have had each size, by its number of bits.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sizes(pub BTreeMap<u32, u64>);

impl Sizes {
    pub fn note(&mut self, bytes: usize) {
        *self.0.entry(usize::BITS - bytes.leading_zeros()).or_default() += 1;
    }

    pub fn add(&mut self, other: Self) {
        other.0.into_iter().for_each(|(bits, count)| *self.0.entry(bits).or_default() += count);
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    pub host: String,
    /// When MPI has started, on the host's clock.
    pub began: f64,
    /// From then to its end.
    pub lasted: f64,
    /// How much of that `MPI_Pcontrol` has left the profiler on for.
    pub measured: f64,
    /// Whether it was on at the end.
    pub is_on: bool,
    pub calls: Vec<(Origin, Totals)>,
    /// The seconds that it has waited for each rank that a call has named.
    pub waits: BTreeMap<Peer, f64>,
    /// The messages and their bytes, by sender and receiver.
    pub traffic: BTreeMap<[Peer; 2], [u64; 2]>,
    pub message_sizes: Sizes,
    pub collective_sizes: Sizes,
    pub timeline: Timeline,
    pub events: Events,
}
