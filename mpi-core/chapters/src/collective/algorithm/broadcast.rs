//! Broadcast.

use mpi_memory::Buffer;

use super::{Tree, allgather, direct, shared};
use crate::collective::Blocks;
use crate::collective::team::Team;

/// With this many bytes for each rank, bandwidth matters more than the number of steps.
pub(crate) const LONG_SHARE: usize = 32 << 10;
/// Among fewer ranks, it does not.
pub(crate) const MANY_RANKS: usize = 8;
/// Where ranks share CPUs, the root itself sends to up to this many, so that none waits for a rank that is not running.
const MOST_DIRECT: usize = 32;

pub(crate) async fn broadcast(team: &impl Team, data: &Buffer, root: usize) {
    if shared::broadcast(team, data, root).await {
        return;
    }
    if team.is_crowded() && team.size() <= MOST_DIRECT {
        direct(team, data, root).await;
    } else if !team.is_crowded() && team.size() >= MANY_RANKS && data.len() / team.size() >= LONG_SHARE {
        scattered(team, data, root).await;
    } else {
        binomial(team, data, root).await;
    }
}

pub(super) async fn binomial(team: &impl Team, data: &Buffer, root: usize) {
    let tree = Tree::new(team, root);
    if let Some(parent) = tree.parent() {
        team.receive(parent, data).await;
    }
    for (child, ..) in tree.children() {
        team.send(child, data).await;
    }
}

/// Scatters pieces down the tree, then passes them round a ring. No rank sends more than twice the data.
pub(super) async fn scattered(team: &impl Team, data: &Buffer, root: usize) {
    let (tree, size) = (Tree::new(team, root), team.size());
    let edge = |place: usize| (data.len().div_ceil(size) * place).min(data.len());
    let pieces = |first: usize, count: usize| data.slice(edge(first), edge(first + count) - edge(first));
    if let Some(parent) = tree.parent() {
        team.receive(parent, &pieces(tree.place, tree.span())).await;
    }
    for (child, away, span) in tree.children() {
        team.send(child, &pieces(tree.place + away, span)).await;
    }
    let blocks = Blocks::uneven((0..size).map(|rank| pieces((rank + size - root) % size, 1)).collect());
    // The root's buffer may be read-only, so it takes nothing in.
    allgather::ring(team, &blocks, Some(root)).await;
}
