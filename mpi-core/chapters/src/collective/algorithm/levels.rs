//! Collectives in two levels: within each host, and between the first ranks of the hosts.

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::rooted::{self, Parts};
use super::{allgather, allreduce, broadcast, reduce};
use crate::collective::Blocks;
use crate::collective::team::{Subset, Team};

/// How the ranks of a team lie on hosts, as one of them sees it.
pub(crate) struct Levels {
    /// The ranks of its own host.
    neighbors: Vec<usize>,
    /// The first rank of each host.
    leaders: Vec<usize>,
    /// For each rank, the index of its host in `leaders`.
    host_of: Vec<u32>,
}

impl Levels {
    /// From any number for each rank's host. `None` unless both levels have work to do.
    pub fn new(rank: usize, hosts: impl Iterator<Item = u32>) -> Option<Self> {
        let (mut seen, mut leaders) = (std::collections::HashMap::new(), Vec::new());
        let index = |(rank, host)| {
            *seen.entry(host).or_insert_with(|| {
                leaders.push(rank);
                leaders.len() as u32 - 1
            })
        };
        let host_of: Vec<u32> = hosts.enumerate().map(index).collect();
        let neighbors = (0..host_of.len()).filter(|&other| host_of[other] == host_of[rank]).collect();
        (1 < leaders.len() && leaders.len() < host_of.len()).then_some(Self { neighbors, leaders, host_of })
    }

    /// Whether each host has consecutive ranks, so that combining host by host keeps to rank order.
    pub fn is_in_order(&self) -> bool {
        self.host_of.is_sorted()
    }

    /// The team of this host, which has the board, and that of the leaders if this rank is one.
    fn teams<'a, T: Team>(&'a self, team: &'a T) -> (Subset<'a, T>, Option<Subset<'a, T>>) {
        let here = Subset::of(team, &self.neighbors).expect("a rank is on its own host");
        (here.with_board(), Subset::of(team, &self.leaders))
    }

    /// Brings the host's result to its leader.
    async fn reduce_here(
        here: &impl Team,
        reducer: &Reducer,
        input: &Buffer,
        work: Option<&Buffer>,
    ) -> Result<Option<Buffer>> {
        let result = (here.rank() == 0)
            .then(|| work.cloned().map_or_else(|| input.scratch_beside(input.len()), Ok))
            .transpose()?;
        reduce::reduce(here, reducer, input, result.as_ref(), 0).await.map(|()| result)
    }

    pub async fn barrier(&self, team: &impl Team) -> Result<()> {
        let ((here, leaders), nothing) = (self.teams(team), Buffer::EMPTY);
        let blocks = (here.rank() == 0).then(|| Blocks::even(Buffer::EMPTY, here.size()));
        rooted::gather(&here, Parts { own: Some(&nothing), blocks: blocks.as_ref(), even: true, root: 0 }).await?;
        if let Some(leaders) = &leaders {
            super::barrier(leaders).await;
        }
        broadcast::broadcast(&here, &nothing, 0).await;
        Ok(())
    }

    pub async fn broadcast(&self, team: &impl Team, data: &Buffer, root: usize) {
        let ((here, leaders), root_here) = (self.teams(team), self.neighbors.binary_search(&root).ok());
        if let Some(root) = root_here.filter(|&root| root != 0) {
            broadcast::broadcast(&here, data, root).await;
        }
        if let Some(leaders) = &leaders {
            broadcast::broadcast(leaders, data, self.host_of[root] as usize).await;
        }
        if root_here.is_none_or(|root| root == 0) {
            broadcast::broadcast(&here, data, 0).await;
        }
    }

    pub async fn reduce(
        &self,
        team: &impl Team,
        reducer: &Reducer,
        input: &Buffer,
        output: Option<&Buffer>,
        root: usize,
    ) -> Result<()> {
        let ((here, leaders), host) = (self.teams(team), self.host_of[root] as usize);
        match (Self::reduce_here(&here, reducer, input, output).await?.zip(leaders), output) {
            (Some((partial, leaders)), _) => {
                let ends_here = leaders.rank() == host;
                reduce::reduce(&leaders, reducer, &partial, ends_here.then_some(&partial), host).await?;
                if ends_here && team.rank() != root {
                    team.send(root, &partial).await;
                }
            }
            (None, Some(output)) => team.receive(self.leaders[host], output).await,
            (None, None) => {}
        }
        Ok(())
    }

    pub async fn allreduce(&self, team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer) -> Result<()> {
        let (here, leaders) = self.teams(team);
        Self::reduce_here(&here, reducer, input, Some(output)).await?;
        if let Some(leaders) = &leaders {
            allreduce::allreduce(leaders, reducer, output, output).await?;
        }
        broadcast::broadcast(&here, output, 0).await;
        Ok(())
    }

    /// The hosts must be in order. This rank's block is in place. Blocks that are not one buffer go through a copy.
    pub async fn allgather(&self, team: &impl Team, blocks: &Blocks) -> Result<()> {
        let ((here, leaders), own) = (self.teams(team), blocks.block(team.rank()));
        let packed = blocks.whole().cloned().map_or_else(|| Buffer::scratch(blocks.total()), Ok)?;
        let starts: Vec<usize> = (0..=team.size())
            .scan(0, |end, rank| {
                Some(std::mem::replace(end, *end + if rank < team.size() { blocks.len_of(rank) } else { 0 }))
            })
            .collect();
        let span = |first: usize, end: usize| packed.slice(starts[first], starts[end] - starts[first]);
        let of_host =
            leaders.as_ref().map(|_| Blocks::uneven(self.neighbors.iter().map(|&rank| span(rank, rank + 1)).collect()));
        let is_in_place = leaders.is_some() && blocks.whole().is_some();
        let own = (!is_in_place).then_some(&own);
        rooted::gather(&here, Parts { own, blocks: of_host.as_ref(), even: false, root: 0 }).await?;
        if let Some(leaders) = &leaders {
            let ends = self.leaders[1..].iter().copied().chain([team.size()]);
            let by_host = Blocks::uneven(self.leaders.iter().zip(ends).map(|(&first, end)| span(first, end)).collect());
            allgather::allgather(leaders, None, &by_host).await?;
        }
        broadcast::broadcast(&here, &packed, 0).await;
        if blocks.whole().is_none() {
            blocks.fill(&packed, 0);
        }
        Ok(())
    }
}
