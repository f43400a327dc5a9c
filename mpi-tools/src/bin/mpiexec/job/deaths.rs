//! The ranks that a job has outlived, and what `mpiexec` says of them.

use std::collections::{HashMap, HashSet};

use mpi_roster::Query;

use super::meetings::Names;
use crate::placement::Placement;
use crate::verdict::Verdict;

/// The name by which a spawned job tells the first `mpiexec` that some of its ranks have survived.
const SURVIVOR: &str = "keel-survivor";

pub struct Deaths {
    /// Whether the job tolerates faults, and is through the start of MPI.
    pub are_tolerated: bool,
    /// Whether a job that tolerates faults has spawned it.
    is_spawned: bool,
    size: usize,
    dead: HashSet<u32>,
    /// Those that an abort ends. Its message stands for them all.
    doomed: HashSet<u32>,
    /// By host, how many ranks are alive.
    living: Vec<usize>,
    /// The rank that has published each name.
    publishers: HashMap<String, u32>,
    /// The exit status that the last report has stood for.
    status: u8,
}

impl Deaths {
    pub fn new(placement: &Placement, is_spawned: bool) -> Self {
        let mut living = vec![0; placement.hosts.len()];
        placement.ranks.iter().for_each(|place| living[place.host as usize] += 1);
        let (dead, doomed, size) = (HashSet::new(), HashSet::new(), placement.ranks.len());
        Self { are_tolerated: false, is_spawned, size, dead, doomed, living, publishers: HashMap::new(), status: 0 }
    }

    pub fn has(&self, rank: u32) -> bool {
        self.dead.contains(&rank)
    }

    pub fn count(&self) -> usize {
        self.dead.len()
    }

    pub fn has_emptied(&self, host: usize) -> bool {
        self.living[host] == 0
    }

    /// Notes what a rank has done with a name, and whether that had a value.
    pub fn note_query(&mut self, rank: Option<u32>, query: Query, had_value: bool) {
        match query {
            Query::Publish(name, _) if !had_value => self.publishers.extend(rank.map(|rank| (name, rank))),
            Query::Unpublish(name) => drop(self.publishers.remove(&name)),
            _ => {}
        }
    }

    /// The names that go with some ranks.
    pub fn take_names_of(&mut self, ranks: &[u32]) -> Vec<String> {
        self.publishers.extract_if(|_, rank| ranks.contains(rank)).map(|(name, _)| name).collect()
    }

    /// Notes the ranks that one wants ended as it aborts. Gives those that have yet to be killed.
    pub fn doom(&mut self, mut ranks: Vec<u32>, aborting: u32) -> Vec<u32> {
        ranks.retain(|&rank| rank != aborting && !self.dead.contains(&rank) && self.doomed.insert(rank));
        ranks
    }

    /// Notes that some ranks of a host have died, and that others will. Gives the lines to print, if that is news.
    pub fn record(&mut self, host: usize, ranks: &[u32], doomed: &[u32], verdict: Verdict) -> Option<String> {
        self.living[host] -= ranks.len();
        self.dead.extend(ranks);
        if doomed.is_empty() && ranks.iter().all(|rank| self.doomed.contains(rank)) {
            return None;
        }
        self.status = verdict.status;
        let mut lost: Vec<_> = ranks.iter().chain(doomed).map(|&rank| rank as usize).collect();
        lost.sort_unstable();
        let lost = mpi_roster::name_ranks(&lost);
        let sequel = match self.dead.union(&self.doomed).count() < self.size {
            _ if self.is_spawned => format!("The other processes go on without {lost} of this spawned job."),
            true => format!("The job goes on without {lost}."),
            false => "No rank of the job is left.".into(),
        };
        Some(format!("{}\n      {sequel}\n", verdict.message.unwrap_or_default().trim_end()))
    }

    /// Whether its parents can outlive its failure, since that has come before it had met them. It may be by their loss.
    pub fn is_excused(&self) -> bool {
        self.is_spawned && !self.are_tolerated
    }

    /// For the end: that of a job with no survivor. Those of its parents and of the jobs that it has spawned count too.
    pub fn verdict(&self, names: &mut Names) -> Option<Verdict> {
        let has_survivor = self.dead.len() < self.size;
        if self.is_spawned && self.are_tolerated && has_survivor {
            names.answer(Query::Publish(SURVIVOR.into(), Vec::new()));
        }
        let is_extinct = !has_survivor && !self.is_spawned && names.answer(Query::Lookup(SURVIVOR.into())).is_none();
        is_extinct.then(|| Verdict::silent(self.status))
    }
}
