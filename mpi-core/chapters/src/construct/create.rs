//! Making a communicator from another. Each process chooses its own context id, and one exchange tells all.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Group, Peer, Result, digest, ensure};
use mpi_engine::{Engine, Route, wait};
use mpi_memory::{Buffer, Record};

use crate::collective::algorithm::inter;
use crate::collective::census::{gather, gather_in};
use crate::collective::comm_team::CommTeam;
use crate::collective::team::{Subset, Team};
use crate::collective::{Blocks, Lifetime};
use crate::communicator::{Communicator, Seed};

/// A record from each member of a communicator's group, and from each of its remote group, if it has one.
pub(super) struct Census<T> {
    pub local: Vec<T>,
    pub remote: Vec<T>,
}

impl Communicator {
    pub(super) async fn census_under<T: Record>(&self, tag: i32, record: T) -> Result<Census<T>> {
        let within = CommTeam::within(self, tag)?;
        let local = gather_in(&within, record).await?;
        if !self.is_inter() {
            return Ok(Census { local, remote: Vec::new() });
        }
        let all = Buffer::scratch(size_of::<T>() * self.peer_count())?;
        let blocks = Blocks::even(all.clone(), self.peer_count());
        inter::allgather(&CommTeam::across(self, tag)?, &within, &Buffer::holding(&record)?, &blocks).await?;
        within.check().map(|()| Census { local, remote: all.records() })
    }

    pub(super) fn census<T: Record>(&self, record: T) -> Result<Census<T>> {
        if self.is_inter() {
            return wait::block_on(self.engine(), self.census_under(self.next_tag(Lifetime::Once), record));
        }
        Ok(Census { local: gather(self, record)?, remote: Vec::new() })
    }

    /// For a communicator on the first engine.
    pub(super) fn seed(&self) -> Seed {
        self.seed_on(Engine::first())
    }

    pub(crate) fn seed_on(&self, engine: &'static Engine) -> Seed {
        Seed::new(engine, self.reporter.handler(), self.group.session().cloned())
    }

    /// The engine of a communicator that all its ranks make from it. Each next one gets the next side engine, so that
    /// threads with a communicator each have an engine each. The ranks count alike, and so need not agree.
    pub(super) fn next_engine(&self, blocks: bool) -> &'static Engine {
        let sides = if self.is_inter() || self.spans_jobs() { 0 } else { self.job().side_engines() };
        let count = self.children[usize::from(blocks)].fetch_add(1, Relaxed);
        (self.engine().number() + count).checked_rem(sides).map_or_else(Engine::first, |side| Engine::side(1 + side))
    }

    /// The communicator of the ranks that give the same colour, in the order of their keys.
    pub fn split(&self, color: Option<i32>, key: i32) -> Result<Option<Arc<Self>>> {
        self.split_with(color, key, None)
    }

    pub(crate) fn split_with(
        &self,
        color: Option<i32>,
        key: i32,
        topology: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Result<Option<Arc<Self>>> {
        // A rank with a bad colour takes part all the same, so that the others do not wait for it.
        let (seed, mine) = (self.seed_on(self.next_engine(true)), color.unwrap_or(-1));
        let [id, serial] = seed.lease.context_id();
        let census = self.census([id, serial, key as u32, mine as u32])?;
        ensure!(color.is_none() || mine >= 0, Arg, "color is {mine}, but must be MPI_UNDEFINED or at least 0");
        Ok(self.divide(seed, &census, |_, record| mine >= 0 && record[3] == mine as u32, topology))
    }

    /// The communicator of the members that are `chosen`, by their records, which begin with a context id and a key.
    pub(super) fn divide<const N: usize>(
        &self,
        seed: Seed,
        census: &Census<[u32; N]>,
        chosen: impl Fn(Peer, &[u32; N]) -> bool,
        topology: Option<Arc<dyn Any + Send + Sync>>,
    ) -> Option<Arc<Self>> {
        let route = |group: &Group, records: &[[u32; N]]| {
            let mut ranks: Vec<usize> =
                (0..records.len()).filter(|&rank| chosen(group.peer(rank), &records[rank])).collect();
            ranks.sort_by_key(|&rank| records[rank][2] as i32);
            let member = |&rank: &usize| (group.peer(rank), [records[rank][0], records[rank][1]]);
            (!ranks.is_empty()).then(|| Route::new(ranks.iter().map(member)))
        };
        let remote = match &self.remote {
            Some(group) => Some(route(group, &census.remote)?),
            None => None,
        };
        let mut part = seed.grow(route(&self.group, &census.local)?, remote);
        part.topology = topology;
        Some(Arc::new(part))
    }

    /// The communicator of a subgroup. All ranks call it; those of an intracommunicator may give disjoint groups.
    pub fn create(&self, group: &Group) -> Result<Option<Arc<Self>>> {
        let ranks = group.ranks_in(&self.group);
        let color =
            group.rank().and(ranks.as_ref().ok()).map(|ranks| if self.is_inter() { 0 } else { ranks[0] as i32 });
        let part = self.split(color, group.rank().unwrap_or(0) as i32)?;
        ranks.map(|_| part)
    }

    /// The communicator of a subgroup, whose members alone call this.
    pub fn create_among(&self, group: &Group, tag: i32) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        ensure!(tag >= 0, Tag, "tag is {tag}, but must be at least 0");
        let ranks = group.ranks_in(&self.group)?;
        if group.rank().is_none() {
            return Ok(None);
        }
        // An attempt that a death has ended may have left messages, which one with fewer members must not take.
        let team = CommTeam::creating(self, group, tag ^ (digest(&ranks) >> 33) as i32)?;
        let Some(members) = Subset::of(&team, &ranks) else { return Ok(None) };
        let seed = self.seed();
        let ids = wait::block_on(self.engine(), gather_in(&members, seed.lease.context_id()))?;
        Ok(Some(Arc::new(seed.grow(Route::with_ids(group.clone(), ids), None))))
    }
}
