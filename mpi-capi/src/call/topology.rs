//! Virtual topologies.

use std::ffi::c_int;

use mpi_core::binding::{self, Axis, Graph, Grid, Neighborhood, Topology};
use mpi_core::{Result, ensure};

use super::{Comm, NewComm};
use crate::abi;
use crate::argument::{Handle, Numbers, Slot, length};

fn dimensions(count: c_int) -> Result<usize> {
    ensure!(count >= 0, Dims, "ndims is {count}, which is negative");
    Ok(count as usize)
}

fn grid(count: c_int, lengths: Numbers, periodic: Numbers) -> Result<Grid> {
    let lengths = lengths.ints(dimensions(count)?)?;
    let periodic = periodic.ints(dimensions(count)?)?;
    Grid::new(
        lengths.into_iter().zip(periodic).map(|(length, periodic)| Axis { length, periodic: periodic != 0 }).collect(),
    )
}

fn graph(nodes: c_int, ends: Numbers, edges: Numbers) -> Result<Graph> {
    let ends = ends.ints(length(nodes, "nnodes")?)?;
    let edges = edges.ints(length(ends.last().copied().unwrap_or(0), "the last of indx")?)?;
    Graph::new(ends, edges)
}

/// Writes as many values as there is room for.
fn write_up_to(array: Numbers, room: (c_int, &str), values: impl IntoIterator<Item = c_int>) -> Result<()> {
    array.write(values.into_iter().take(length(room.0, room.1)?))
}

pub fn topo_test(comm: Comm, kind: Slot) -> Result<()> {
    kind.set(match comm.get()?.topology() {
        Some(Topology::Cartesian(_)) => abi::CART,
        Some(Topology::Graph(_)) => abi::GRAPH,
        Some(_) => abi::DIST_GRAPH,
        None => abi::UNDEFINED,
    })
}

pub fn dims_create(nodes: c_int, count: c_int, lengths: Numbers) -> Result<()> {
    let mut chosen = lengths.ints(dimensions(count)?)?;
    binding::balance_dimensions(nodes, &mut chosen).and_then(|()| lengths.write(chosen))
}

pub fn cart_create(
    comm: Comm,
    count: c_int,
    lengths: Numbers,
    periodic: Numbers,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    new.hold(comm.get()?.with_grid(grid(count, lengths, periodic)?))
}

pub fn cart_map(comm: Comm, count: c_int, lengths: Numbers, periodic: Numbers, rank: Slot) -> Result<()> {
    rank.set_optional(comm.get()?.rank_among(grid(count, lengths, periodic)?.size())?)
}

pub fn cartdim_get(comm: Comm, count: Slot) -> Result<()> {
    count.set(comm.get()?.grid()?.axes().len())
}

pub fn cart_coords(comm: Comm, rank: c_int, room: c_int, coordinates: Numbers) -> Result<()> {
    let found = comm.get()?.grid()?.coordinates(rank)?;
    ensure!(
        i64::from(room) >= found.len() as i64,
        Arg,
        "maxdims is {room}, but the grid has {} dimensions",
        found.len()
    );
    coordinates.write(found)
}

pub fn cart_get(comm: Comm, room: c_int, lengths: Numbers, periodic: Numbers, coordinates: Numbers) -> Result<()> {
    cart_coords(comm, comm.get()?.rank() as c_int, room, coordinates)?;
    let axes = comm.get()?.grid()?.axes();
    lengths.write(axes.iter().map(|axis| axis.length)).and(periodic.write(axes.iter().map(|axis| axis.periodic)))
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
    let keep: Vec<_> = keep.read(comm.get()?.grid()?.axes().len())?.into_iter().map(|keep| keep != 0).collect();
    new.hold(comm.get()?.subgrid(&keep))
}

pub fn graph_create(
    comm: Comm,
    nodes: c_int,
    ends: Numbers,
    edges: Numbers,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    new.hold(comm.get()?.with_graph(graph(nodes, ends, edges)?))
}

pub fn graph_map(comm: Comm, nodes: c_int, ends: Numbers, edges: Numbers, rank: Slot) -> Result<()> {
    rank.set_optional(comm.get()?.rank_among(graph(nodes, ends, edges)?.ends().len())?)
}

pub fn graphdims_get(comm: Comm, nodes: Slot, edges: Slot) -> Result<()> {
    let graph = comm.get()?.graph()?;
    nodes.set(graph.ends().len()).and(edges.set(graph.edges().len()))
}

pub fn graph_get(comm: Comm, most_ends: c_int, most_edges: c_int, ends: Numbers, edges: Numbers) -> Result<()> {
    let graph = comm.get()?.graph()?;
    write_up_to(ends, (most_ends, "maxindex"), graph.ends().iter().copied())?;
    write_up_to(edges, (most_edges, "maxedges"), graph.edges().iter().copied())
}

pub fn graph_neighbors_count(comm: Comm, rank: c_int, count: Slot) -> Result<()> {
    count.set(comm.get()?.graph()?.neighbors(rank)?.len())
}

pub fn graph_neighbors(comm: Comm, rank: c_int, room: c_int, neighbors: Numbers) -> Result<()> {
    write_up_to(neighbors, (room, "maxneighbors"), comm.get()?.graph()?.neighbors(rank)?.iter().copied())
}

/// Each of `count` ranks with its weight.
fn weighted(ranks: Numbers, weights: Numbers, count: usize) -> Result<Vec<[c_int; 2]>> {
    let weights = if weights.is(abi::UNWEIGHTED) { vec![1; count] } else { weights.ints(count)? };
    Ok(ranks.ints(count)?.into_iter().zip(weights).map(Into::into).collect())
}

pub fn dist_graph_create_adjacent(
    comm: Comm,
    indegree: c_int,
    sources: Numbers,
    source_weights: Numbers,
    outdegree: c_int,
    destinations: Numbers,
    destination_weights: Numbers,
    info: Handle<abi::Info>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    info.hints()?;
    new.hold(comm.get()?.with_neighborhood(Neighborhood {
        sources: weighted(sources, source_weights, length(indegree, "indegree")?)?,
        destinations: weighted(destinations, destination_weights, length(outdegree, "outdegree")?)?,
        weighted: !source_weights.is(abi::UNWEIGHTED),
    }))
}

pub fn dist_graph_create(
    comm: Comm,
    count: c_int,
    sources: Numbers,
    degrees: Numbers,
    destinations: Numbers,
    weights: Numbers,
    info: Handle<abi::Info>,
    _reorder: bool,
    new: NewComm,
) -> Result<()> {
    info.hints()?;
    let count = length(count, "n")?;
    let mut from = Vec::new();
    for (source, degree) in sources.ints(count)?.into_iter().zip(degrees.ints(count)?) {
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
    most_in: c_int,
    sources: Numbers,
    source_weights: Numbers,
    most_out: c_int,
    destinations: Numbers,
    destination_weights: Numbers,
) -> Result<()> {
    let own = comm.get()?.neighborhood()?;
    let write = |edges: &[[c_int; 2]], room, ranks, weights: Numbers| {
        write_up_to(ranks, room, edges.iter().map(|edge| edge[0]))?;
        let wanted = own.weighted && !weights.is(abi::UNWEIGHTED);
        write_up_to(weights, room, edges.iter().filter(|_| wanted).map(|edge| edge[1]))
    };
    write(&own.sources, (most_in, "maxindegree"), sources, source_weights)?;
    write(&own.destinations, (most_out, "maxoutdegree"), destinations, destination_weights)
}
