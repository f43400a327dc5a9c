//! Graph topologies, whole and distributed.

use std::sync::Arc;

use mpi_base::{Result, ensure, error};
use mpi_memory::Buffer;

use super::Topology;
use crate::collective::{Blocks, Collective};
use crate::communicator::Communicator;

/// A graph that every rank knows.
pub struct Graph {
    ends: Vec<i32>,
    edges: Vec<i32>,
}

impl Graph {
    /// The graph in which the neighbours of node i end at `ends[i]` in `edges`.
    pub fn new(ends: Vec<i32>, edges: Vec<i32>) -> Result<Self> {
        let in_order = ends.is_sorted() && ends.first() >= Some(&0) && ends.last() == Some(&(edges.len() as i32));
        ensure!(in_order || ends.is_empty(), Arg, "index must start at 0 or more, and never fall");
        if let Some(node) = edges.iter().find(|&&node| node as usize >= ends.len()) {
            return Err(error!(Arg, "edges holds {node}, but the graph has {} nodes", ends.len()));
        }
        Ok(Self { ends, edges })
    }

    /// Where the neighbours of each node end.
    pub fn ends(&self) -> &[i32] {
        &self.ends
    }

    /// The neighbours of all nodes.
    pub fn edges(&self) -> &[i32] {
        &self.edges
    }

    /// The neighbours of one node.
    pub fn neighbors(&self, rank: i32) -> Result<&[i32]> {
        let node = rank as usize;
        ensure!(node < self.ends.len(), Rank, "rank is {rank}, but the graph has {} nodes", self.ends.len());
        Ok(&self.edges[node.checked_sub(1).map_or(0, |before| self.ends[before] as usize)..self.ends[node] as usize])
    }
}

/// One rank's edges in a distributed graph, each as the other rank and a weight.
pub struct Neighborhood {
    /// Those that come in.
    pub sources: Vec<[i32; 2]>,
    /// Those that go out.
    pub destinations: Vec<[i32; 2]>,
    /// Whether the weights were given.
    pub weighted: bool,
}

impl Communicator {
    /// Its graph.
    pub fn graph(&self) -> Result<&Graph> {
        match self.topology() {
            Some(Topology::Graph(graph)) => Ok(graph),
            _ => Err(error!(Topology, "comm has no graph topology")),
        }
    }

    /// This rank's part of its distributed graph.
    pub fn neighborhood(&self) -> Result<&Neighborhood> {
        match self.topology() {
            Some(Topology::Distributed(neighborhood)) => Ok(neighborhood),
            _ => Err(error!(Topology, "comm has no distributed graph topology")),
        }
    }

    /// The communicator of as many of the first ranks as the graph has nodes.
    pub fn with_graph(&self, graph: Graph) -> Result<Option<Arc<Self>>> {
        self.arrange(graph.ends.len(), Topology::Graph(graph))
    }

    fn check_edge(&self, [rank, weight]: [i32; 2]) -> Result<()> {
        ensure!((rank as usize) < self.size(), Rank, "an edge names rank {rank}, but there are {}", self.size());
        ensure!(weight >= 0, Arg, "an edge has the weight {weight}, which is negative");
        Ok(())
    }

    /// A copy with a distributed graph, of which each rank gives its own edges.
    pub fn with_neighborhood(&self, own: Neighborhood) -> Result<Option<Arc<Self>>> {
        own.sources.iter().chain(&own.destinations).try_for_each(|&edge| self.check_edge(edge))?;
        self.arrange(self.size(), Topology::Distributed(own))
    }

    /// A copy with a distributed graph, of which any rank gives any edges: source, destination and weight.
    pub fn with_edges(&self, edges: &[[i32; 3]], weighted: bool) -> Result<Option<Arc<Self>>> {
        self.require_intra()?;
        let mut edges_of = vec![Vec::new(); self.size()];
        for &[source, destination, weight] in edges {
            self.check_edge([source, weight]).and(self.check_edge([destination, weight]))?;
            edges_of[source as usize].push([0, destination, weight]);
            edges_of[destination as usize].push([1, source, weight]);
        }
        let mut own = Neighborhood { sources: Vec::new(), destinations: Vec::new(), weighted };
        for [incoming, rank, weight] in self.exchange_edges(&edges_of)? {
            if incoming == 1 { own.sources.push([rank, weight]) } else { own.destinations.push([rank, weight]) }
        }
        self.with_neighborhood(own)
    }

    /// Sends each rank its edges, and gives those that came, in the order of their senders.
    fn exchange_edges(&self, edges_of: &[Vec<[i32; 3]>]) -> Result<Vec<[i32; 3]>> {
        let lengths: Vec<_> = edges_of.iter().map(|edges| size_of_val(&edges[..])).collect();
        let lengths = Buffer::holding(&lengths[..])?;
        self.run(Collective::Alltoall { send: None, receive: Blocks::even(lengths.clone(), self.size()) })?;
        let receive = lengths.records().into_iter().map(Buffer::scratch);
        let receive = Blocks::uneven(receive.collect::<Result<_>>()?);
        let send = Blocks::uneven(edges_of.iter().map(|edges| Buffer::holding(&edges[..])).collect::<Result<_>>()?);
        self.run(Collective::Alltoall { send: Some(send), receive: receive.clone() })?;
        Ok(receive.rotated(0)?.records())
    }
}
