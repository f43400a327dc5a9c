//! The records of all ranks, put together as they come.

use std::collections::{BTreeMap, HashMap};

use mpi_site::Symbols;

use super::record::{Record, Sizes, Totals};
use super::timeline::{Events, Timeline};
use crate::observe::origin::Origin;

/// In a larger job, a row of the matrix or of the timeline stands for several ranks.
pub(super) const MOST_ROWS: usize = 64;

pub(super) struct Rank {
    pub number: usize,
    pub host: String,
    pub began: f64,
    pub measured: f64,
    pub totals: Totals,
    /// The seconds that others have waited for it.
    pub blame: f64,
    pub timeline: Timeline,
    /// Their calls are places in [`Profile::calls`].
    pub events: Events,
    lasted: f64,
    is_on: bool,
}

impl Rank {
    fn busy(&self) -> f64 {
        self.measured - self.totals.waited
    }
}

/// A line of the program, and a function that it calls.
pub(super) struct Line {
    pub function: String,
    /// Resolved; empty if it is unknown.
    pub site: String,
    pub totals: Totals,
}

#[derive(Default)]
pub(super) struct Profile {
    pub program: String,
    /// How many ranks the job has, whether or not they have given a record.
    pub size: usize,
    pub ranks: Vec<Rank>,
    pub calls: Vec<Line>,
    /// The messages and their bytes, by the rows of their senders and their receivers.
    pub traffic: BTreeMap<[usize; 2], [u64; 2]>,
    pub message_sizes: Sizes,
    pub collective_sizes: Sizes,
    /// That of the rank which has run longest.
    pub lasted: f64,
    blame: BTreeMap<usize, f64>,
    symbols: Symbols,
    by_origin: HashMap<Origin, usize>,
    by_text: HashMap<(String, String), usize>,
}

impl Profile {
    pub fn of_job(size: usize) -> Self {
        let command = std::env::args_os().next().unwrap_or_default();
        let program = std::path::Path::new(&command).file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { program, size, ..Self::default() }
    }

    pub fn ranks_in_a_row(&self) -> usize {
        self.size.div_ceil(MOST_ROWS)
    }

    /// The place of a call. Several addresses may be on one line.
    fn place_of(&mut self, origin: &Origin) -> usize {
        if let Some(&place) = self.by_origin.get(origin) {
            return place;
        }
        let (function, site) = (origin.name.to_string(), self.symbols.resolve(&origin.site));
        let place = *self.by_text.entry((function.clone(), site.clone())).or_insert(self.calls.len());
        self.calls.extend((place == self.calls.len()).then(|| Line { function, site, totals: Totals::default() }));
        self.by_origin.insert(origin.clone(), place);
        place
    }

    pub fn add(&mut self, number: usize, mut record: Record) {
        let places: Vec<_> = record.calls.iter().map(|(origin, _)| self.place_of(origin)).collect();
        let mut totals = Totals::default();
        for (&place, &(_, each)) in places.iter().zip(&record.calls) {
            self.calls[place].totals += each;
            totals += each;
        }
        record.events.kept.iter_mut().for_each(|event| event.call = places[event.call as usize] as u32);
        record.waits.iter().for_each(|(&peer, waited)| *self.blame.entry(peer as usize).or_default() += waited);
        // The other peers are those of other jobs.
        let (size, row) = (self.size, self.ranks_in_a_row());
        for (ends, moved) in record.traffic.iter().filter(|(ends, _)| ends.iter().all(|&end| (end as usize) < size)) {
            let cell = self.traffic.entry(ends.map(|end| end as usize / row)).or_default();
            *cell = [cell[0] + moved[0], cell[1] + moved[1]];
        }
        self.message_sizes.add(record.message_sizes);
        self.collective_sizes.add(record.collective_sizes);
        self.lasted = self.lasted.max(record.lasted);
        let Record { host, began, measured, timeline, events, lasted, is_on, .. } = record;
        self.ranks.push(Rank { number, host, began, measured, totals, blame: 0.0, timeline, events, lasted, is_on });
    }

    /// For when all records are there.
    pub fn complete(&mut self) {
        self.ranks.sort_by_key(|rank| rank.number);
        // The records are made as the ranks begin to end MPI, where each then waits for the last.
        let ending = self.place_of(&Origin::new("MPI_Finalize", None));
        for rank in &mut self.ranks {
            rank.timeline.reach(self.lasted);
            if rank.is_on {
                let waited = self.lasted - rank.lasted;
                let totals = Totals { calls: 1, time: waited, waited, bytes: 0 };
                rank.timeline.add(rank.lasted, waited, self.lasted);
                rank.measured += waited;
                rank.totals += totals;
                self.calls[ending].totals += totals;
            }
        }
        // Waiting that names no rank, as in a collective, is for those that are busier than the others.
        let unnamed = (self.totals().waited - self.blame.values().sum::<f64>()).max(0.0);
        let mean = self.ranks.iter().map(Rank::busy).sum::<f64>() / self.ranks.len() as f64;
        let excess = |rank: &Rank| (rank.busy() - mean).max(0.0);
        let all_excess = self.ranks.iter().map(excess).sum::<f64>().max(f64::MIN_POSITIVE);
        for rank in &mut self.ranks {
            rank.blame = self.blame.get(&rank.number).unwrap_or(&0.0) + unnamed * (excess(rank) / all_excess);
        }
    }

    pub fn totals(&self) -> Totals {
        let mut totals = Totals::default();
        self.ranks.iter().for_each(|rank| totals += rank.totals);
        totals
    }

    /// The seconds of all ranks together.
    pub fn measured(&self) -> f64 {
        self.ranks.iter().map(|rank| rank.measured).sum()
    }

    pub fn costliest_calls(&self) -> Vec<&Line> {
        let mut calls: Vec<_> = self.calls.iter().filter(|line| line.totals.calls > 0).collect();
        calls.sort_by(|one, other| other.totals.time.total_cmp(&one.totals.time));
        calls
    }

    /// The ranks that others have waited for, from the most awaited on.
    pub fn awaited_ranks(&self) -> Vec<&Rank> {
        let mut ranks: Vec<_> = self.ranks.iter().filter(|rank| rank.blame > 0.0 && self.size > 1).collect();
        ranks.sort_by(|one, other| other.blame.total_cmp(&one.blame));
        ranks
    }
}
