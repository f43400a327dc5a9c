//! Virtual topologies.

use std::ffi::c_int;

use mpi_base::{Result, ensure};
use mpi_chapters::binding::{self, Axis, Graph, Grid, Neighborhood, Topology};

use super::{Comm, Hints, NewComm};
use crate::abi;
use crate::argument::{Counted, Numbers, Slot, length};

fn per_dimension(list: Counted) -> Result<Vec<c_int>> {
    ensure!(list.length.value >= 0, Dims, "ndims is {}, which is negative", list.length.value);
    list.ints()
}

fn grid(lengths: Counted, periodic: Counted) -> Result<Grid> {
    let axes = per_dimension(lengths)?.into_iter().zip(periodic.ints()?);
    Grid::new(axes.map(|(length, periodic)| Axis { length, periodic: periodic != 0 }).collect())
}

fn graph(ends: Counted, edges: Numbers) -> Result<Graph> {
    let ends = ends.ints()?;
    let edges = edges.ints(length(ends.last().copied().unwrap_or(0), "the last of indx")?)?;
    Graph::new(ends, edges)
}

pub fn topo_test(comm: Comm, kind: Slot) -> Result<()> {
    kind.set(match comm.get()?.topology() {
        Some(Topology::Cartesian(_)) => abi::CART,
        Some(Topology::Graph(_)) => abi::GRAPH,
        Some(_) => abi::DIST_GRAPH,
        None => abi::UNDEFINED,
    })
}

pub fn dims_create(nodes: c_int, lengths: Counted) -> Result<()> {
    let mut chosen = per_dimension(lengths)?;
    binding::balance_dimensions(nodes, &mut chosen)?;
    lengths.fill(chosen)
}

pub fn cart_create(comm: Comm, lengths: Counted, periodic: Counted, _reorder: bool, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.with_grid(grid(lengths, periodic)?))
}

pub fn cart_map(comm: Comm, lengths: Counted, periodic: Counted, rank: Slot) -> Result<()> {
    rank.set_optional(comm.get()?.rank_among(grid(lengths, periodic)?.size())?)
}

pub fn cartdim_get(comm: Comm, count: Slot) -> Result<()> {
    count.set(comm.get()?.grid()?.axes().len())
}

pub fn cart_coords(comm: Comm, rank: c_int, coordinates: Counted) -> Result<()> {
    let found = comm.get()?.grid()?.coordinates(rank)?;
    let room = coordinates.length.value;
    ensure!(room >= found.len() as i64, Arg, "maxdims is {room}, but the grid has {} dimensions", found.len());
    coordinates.fill(found)
}

pub fn cart_get(comm: Comm, lengths: Counted, periodic: Counted, coordinates: Counted) -> Result<()> {
    cart_coords(comm, comm.get()?.rank() as c_int, coordinates)?;
    let axes = comm.get()?.grid()?.axes();
    lengths.fill(axes.iter().map(|axis| axis.length)).and(periodic.fill(axes.iter().map(|axis| axis.periodic)))
}

pub fn cart_rank(comm: Comm, coordinates: Numbers, rank: Slot) -> Result<()> {
    let grid = comm.get()?.grid()?;
    rank.set(grid.rank(&coordinates.ints(grid.axes().len())?)?)
}

pub fn cart_shift(comm: Comm, direction: c_int, by: c_int, source: Slot, destination: Slot) -> Result<()> {
    let grid = comm.get()?.grid()?;
    let rank = comm.get()?.rank();
    let by = i64::from(by);
    source.set(grid.shifted(rank, direction, -by)?).and(destination.set(grid.shifted(rank, direction, by)?))
}

pub fn cart_sub(comm: Comm, keep: Numbers, new: NewComm) -> Result<()> {
    let keep: Vec<_> = keep.ints(comm.get()?.grid()?.axes().len())?.into_iter().map(|keep| keep != 0).collect();
    new.hold(comm.get()?.subgrid(&keep))
}

pub fn graph_create(comm: Comm, ends: Counted, edges: Numbers, _reorder: bool, new: NewComm) -> Result<()> {
    new.hold(comm.get()?.with_graph(graph(ends, edges)?))
}

pub fn graph_map(comm: Comm, ends: Counted, edges: Numbers, rank: Slot) -> Result<()> {
    rank.set_optional(comm.get()?.rank_among(graph(ends, edges)?.ends().len())?)
}

pub fn graphdims_get(comm: Comm, nodes: Slot, edges: Slot) -> Result<()> {
    let graph = comm.get()?.graph()?;
    nodes.set(graph.ends().len()).and(edges.set(graph.edges().len()))
}

pub fn graph_get(comm: Comm, ends: Counted, edges: Counted) -> Result<()> {
    let graph = comm.get()?.graph()?;
    ends.fill(graph.ends().iter().copied())?;
    edges.fill(graph.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: Comm, rank: c_int, count: Slot) -> Result<()> {
    count.set(comm.get()?.graph()?.neighbors(rank)?.len())
}

pub fn graph_neighbors(comm: Comm, rank: c_int, neighbors: Counted) -> Result<()> {
    neighbors.fill(comm.get()?.graph()?.neighbors(rank)?.iter().copied())
}

/// Each of `count` ranks with its weight.
fn weighted(ranks: Numbers, weights: Numbers, count: usize) -> Result<Vec<[c_int; 2]>> {
    let weights = if weights.is(abi::UNWEIGHTED) { vec![1; count] } else { weights.ints(count)? };
    Ok(ranks.ints(count)?.into_iter().zip(weights).map(Into::into).collect())
}

pub fn dist_graph_create_adjacent(
    comm: Comm,
    sources: Counted,
    source_weights: Counted,
    destinations: Counted,
    destination_weights: Counted,
    info: Hints,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    info.hints()?;
    new.hold(comm.get()?.with_neighborhood(Neighborhood {
        sources: weighted(sources.array, source_weights.array, sources.length.size()?)?,
        destinations: weighted(destinations.array, destination_weights.array, destinations.length.size()?)?,
        weighted: !source_weights.array.is(abi::UNWEIGHTED),
    }))
}

pub fn dist_graph_create(
    comm: Comm,
    sources: Counted,
    degrees: Counted,
    destinations: Numbers,
    weights: Numbers,
    info: Hints,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    info.hints()?;
    let mut from = Vec::new();
    for (source, degree) in sources.ints()?.into_iter().zip(degrees.ints()?) {
        from.extend(std::iter::repeat_n(source, length(degree, "a degree")?));
    }
    let to = weighted(destinations, weights, from.len())?;
    let edges: Vec<_> = from.into_iter().zip(to).map(|(source, [to, weight])| [source, to, weight]).collect();
    new.hold(comm.get()?.with_edges(&edges, !weights.is(abi::UNWEIGHTED)))
}

pub fn dist_graph_neighbors_count(comm: Comm, indegree: Slot, outdegree: Slot, weighted: Slot) -> Result<()> {
    let own = comm.get()?.neighborhood()?;
    indegree.set(own.sources.len()).and(outdegree.set(own.destinations.len())).and(weighted.set(own.weighted))
}

pub fn dist_graph_neighbors(
    comm: Comm,
    sources: Counted,
    source_weights: Counted,
    destinations: Counted,
    destination_weights: Counted,
) -> Result<()> {
    let own = comm.get()?.neighborhood()?;
    let write = |edges: &[[c_int; 2]], ranks: Counted, weights: Counted| {
        ranks.fill(edges.iter().map(|edge| edge[0]))?;
        let wanted = own.weighted && !weights.array.is(abi::UNWEIGHTED);
        weights.fill(edges.iter().filter(|_| wanted).map(|edge| edge[1]))
    };
    write(&own.sources, sources, source_weights)?;
    write(&own.destinations, destinations, destination_weights)
}
