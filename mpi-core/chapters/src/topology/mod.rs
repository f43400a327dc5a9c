//! Virtual topologies, and the neighbours that they give each rank. Ranks are never reordered.

pub mod cartesian;
mod collective;
pub mod graph;

use std::sync::{Arc, OnceLock};

use cartesian::Grid;
use graph::{Graph, Neighborhood};
use mpi_base::{PROC_NULL, Result, ensure, error};
use mpi_memory::Buffer;

use crate::collective::{Blocks, Collective};
use crate::communicator::Communicator;

/// The shape that a communicator's ranks are arranged in.
pub enum Topology {
    /// A grid.
    Cartesian(Grid),
    /// A graph that every rank knows.
    Graph(Graph),
    /// A graph of which each rank knows its own edges.
    Distributed(Neighborhood),
}

/// The ranks that one rank receives from and sends to, in the order of its blocks. Some may be `PROC_NULL`.
pub struct Neighbors {
    /// Those that it receives from.
    pub sources: Vec<i32>,
    /// Those that it sends to.
    pub destinations: Vec<i32>,
    /// Whether they come in pairs, one on each side of a dimension.
    paired: bool,
}

impl Neighbors {
    /// The collective that sends block i to destination i, and receives block i from source i.
    pub fn alltoall(&self, send: &Blocks, receive: &Blocks) -> Collective {
        self.exchange(|index| send.block(index), receive)
    }

    /// The collective that sends the same to each destination, and receives block i from source i.
    pub fn allgather(&self, send: &Buffer, receive: &Blocks) -> Collective {
        self.exchange(|_| send.clone(), receive)
    }

    fn exchange(&self, send: impl Fn(usize) -> Buffer, receive: &Blocks) -> Collective {
        let (mut sends, mut receives) =
            (Vec::with_capacity(self.destinations.len()), Vec::with_capacity(receive.count()));
        for (index, &rank) in self.destinations.iter().enumerate().filter(|&(_, &rank)| rank != PROC_NULL) {
            sends.push((rank as usize, send(index)));
        }
        // In a short periodic dimension one rank is on both sides. What it sends downwards comes first, from above.
        let order = (0..receive.count()).map(|index| index ^ usize::from(self.paired));
        for index in order.filter(|&index| self.sources[index] != PROC_NULL) {
            receives.push((self.sources[index] as usize, receive.block(index)));
        }
        Collective::Transfers { sends, receives }
    }
}

impl Communicator {
    /// Its topology, if it has one.
    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_ref()?.downcast_ref()
    }

    /// The neighbours of this rank.
    pub fn neighbors(&self) -> Result<&Neighbors> {
        let known = self.annexes.get::<OnceLock<Neighbors>>();
        known.get().map_or_else(|| self.find_neighbors().map(|found| known.get_or_init(|| found)), Ok)
    }

    fn find_neighbors(&self) -> Result<Neighbors> {
        let both = |ranks: Vec<i32>, paired| Neighbors { sources: ranks.clone(), destinations: ranks, paired };
        Ok(match self.topology().ok_or_else(|| error!(Topology, "comm has no topology"))? {
            Topology::Cartesian(grid) => both(grid.neighbors(self.rank()), true),
            Topology::Graph(graph) => both(graph.neighbors(self.rank() as i32)?.to_vec(), false),
            Topology::Distributed(Neighborhood { sources, destinations, .. }) => {
                let ranks = |edges: &[[i32; 2]]| edges.iter().map(|edge| edge[0]).collect();
                Neighbors { sources: ranks(sources), destinations: ranks(destinations), paired: false }
            }
        })
    }

    /// The rank that this process would have in a topology of `nodes` ranks.
    pub fn rank_among(&self, nodes: usize) -> Result<Option<usize>> {
        self.require_intra()?;
        ensure!(
            nodes <= self.size(),
            Arg,
            "the topology needs {nodes} ranks, but the communicator has {}",
            self.size()
        );
        Ok(Some(self.rank()).filter(|&rank| rank < nodes))
    }

    /// The communicator of the first `nodes` ranks, with a topology.
    fn arrange(&self, nodes: usize, topology: Topology) -> Result<Option<Arc<Self>>> {
        self.split_with(self.rank_among(nodes)?.map(|_| 0), 0, Some(Arc::new(topology)))
    }
}
