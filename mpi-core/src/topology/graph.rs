//! Communicators whose ranks are the nodes of a graph.

use mpi_base::{Result, error};
use mpi_chapters::topology::graph::{self, Neighborhood};

use crate::communicator::Communicator;

/// A [`Communicator`] whose ranks each have sources and destinations, which give the order of their parts in a
/// collective among neighbours.
///
/// ```
/// let world = mpi_core::world()?;
/// let next = (world.rank() + 1) % world.size();
/// let ring = world.graph_of_edges([(world.rank(), next)])?;
/// let from_before = ring.start_neighbor_all_gather(vec![world.rank()])?.wait()?;
/// assert_eq!(from_before, [ring.sources()[0].rank]);
/// # Ok::<(), mpi_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Graph<'job>(pub(super) Communicator<'job>);

/// The other end of an edge. A rank converts to one of weight 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    /// The other rank.
    pub rank: usize,
    /// How much goes along it, beside the other edges. Keel keeps it, and does not place ranks by it.
    pub weight: u32,
}

impl From<usize> for Edge {
    fn from(rank: usize) -> Self {
        Self { rank, weight: 1 }
    }
}

/// The core refuses a number that is too large, as a rank that it lacks or a negative weight.
fn narrow(number: impl TryInto<i32>) -> i32 {
    number.try_into().unwrap_or(-1)
}

fn untyped(edges: impl IntoIterator<Item = impl Into<Edge>>) -> Vec<[i32; 2]> {
    edges.into_iter().map(Into::into).map(|Edge { rank, weight }| [narrow(rank), narrow(weight)]).collect()
}

fn of_all<'job>(graph: Option<Communicator<'job>>) -> Result<Graph<'job>> {
    graph.map(Graph).ok_or_else(|| error!(Intern, "a rank is not in a graph of all"))
}

impl<'job> Communicator<'job> {
    /// A graph of which each rank gives its own edges, both ends alike. All ranks call it.
    #[doc(alias = "MPI_Dist_graph_create_adjacent")]
    #[track_caller]
    pub fn graph_of_neighbors(
        &self,
        sources: impl IntoIterator<Item = impl Into<Edge>>,
        destinations: impl IntoIterator<Item = impl Into<Edge>>,
    ) -> Result<Graph<'job>> {
        let own = Neighborhood { sources: untyped(sources), destinations: untyped(destinations), weighted: true };
        of_all(self.construct_some("graph_of_neighbors", || self.inner.with_neighborhood(own))?)
    }

    /// A graph of which any rank gives any edges, each with its source. All ranks call it.
    #[doc(alias = "MPI_Dist_graph_create")]
    #[track_caller]
    pub fn graph_of_edges(&self, edges: impl IntoIterator<Item = (usize, impl Into<Edge>)>) -> Result<Graph<'job>> {
        let edges = edges.into_iter().map(|(source, edge)| (source, edge.into()));
        let edges: Vec<_> =
            edges.map(|(source, Edge { rank, weight })| [narrow(source), narrow(rank), narrow(weight)]).collect();
        of_all(self.construct_some("graph_of_edges", || self.inner.with_edges(&edges, true))?)
    }

    /// A graph of which each rank gives the neighbours of all nodes; every edge goes both ways. All ranks call it, and
    /// those beyond the graph get `None`.
    #[doc(alias = "MPI_Graph_create")]
    #[track_caller]
    pub fn graph(&self, neighbors: &[impl AsRef<[usize]>]) -> Result<Option<Graph<'job>>> {
        let (mut ends, mut edges) = (Vec::new(), Vec::new());
        for node in neighbors {
            edges.extend(node.as_ref().iter().map(|&rank| narrow(rank)));
            ends.push(narrow(edges.len()));
        }
        Ok(self.construct_some("graph", || self.inner.with_graph(graph::Graph::new(ends, edges)?))?.map(Graph))
    }
}

impl Graph<'_> {
    fn edges(&self, side: fn(&Neighborhood) -> &[[i32; 2]]) -> Vec<Edge> {
        match self.0.inner.neighborhood() {
            Ok(own) => {
                side(own).iter().map(|&[rank, weight]| Edge { rank: rank as usize, weight: weight as u32 }).collect()
            }
            Err(_) => self.neighbors_of(self.0.rank()).into_iter().flatten().map(Edge::from).collect(),
        }
    }

    /// The edges that come to this rank.
    #[doc(alias = "MPI_Dist_graph_neighbors", alias = "MPI_Dist_graph_neighbors_count")]
    pub fn sources(&self) -> Vec<Edge> {
        self.edges(|own| &own.sources)
    }

    /// Those that leave it.
    pub fn destinations(&self) -> Vec<Edge> {
        self.edges(|own| &own.destinations)
    }

    /// The neighbours of any node, in a graph that each rank has given [whole](Communicator::graph).
    #[doc(alias = "MPI_Graph_neighbors", alias = "MPI_Graph_neighbors_count")]
    pub fn neighbors_of(&self, rank: usize) -> Option<Vec<usize>> {
        Some(self.0.inner.graph().ok()?.neighbors(narrow(rank)).ok()?.iter().map(|&rank| rank as usize).collect())
    }

    /// Those of all its nodes.
    #[doc(alias = "MPI_Graph_get", alias = "MPI_Graphdims_get")]
    pub fn whole(&self) -> Option<Vec<Vec<usize>>> {
        (0..self.0.size()).map(|rank| self.neighbors_of(rank)).collect()
    }
}
