//! The collective algorithms: over messages, and in `shared` on a board. Each is written once, for blocking, non-blocking and persistent calls.
//!
//! All ranks choose an algorithm from values on which the standard has them agree. Every reduction combines its
//! operands in rank order, grouped in a way that depends only on the number of ranks and the length, and in a
//! scan on whether the job has a network.

pub(crate) mod allgather;
pub(crate) mod allreduce;
pub(crate) mod alltoall;
pub(crate) mod broadcast;
pub(crate) mod inter;
pub(crate) mod levels;
pub(crate) mod reduce;
pub(crate) mod rooted;
pub(crate) mod scan;
pub(crate) mod shared;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

use mpi_base::{Result, ensure};
use mpi_memory::Buffer;

use super::team::Team;

/// 1, 2, 4 and so on, below `size`.
fn distances(size: usize) -> impl DoubleEndedIterator<Item = usize> {
    (0..size.next_power_of_two().trailing_zeros()).map(|bit| 1 << bit)
}

/// The message that a rank would send to itself.
pub(super) fn copy_own(from: &Buffer, to: &Buffer) -> Result<()> {
    from.copy_to(to);
    let (len, room) = (from.len(), to.len());
    ensure!(len <= room, Truncate, "the rank's own part has {len} bytes, but its place holds {room}");
    Ok(())
}

/// Dissemination: after the round at distance d, a rank has heard of the 2d ranks before it.
pub(crate) async fn barrier(team: &impl Team) {
    if shared::barrier(team).await {
        return;
    }
    let (rank, size, nothing) = (team.rank(), team.size(), Buffer::EMPTY);
    for distance in distances(size) {
        team.exchange((rank + distance) % size, &nothing, (rank + size - distance) % size, &nothing).await;
    }
}

/// A broadcast in which the root itself sends to all.
async fn direct(team: &impl Team, data: &Buffer, root: usize) {
    if team.rank() != root {
        return team.receive(root, data).await;
    }
    let sends = (0..team.size()).filter(|&rank| rank != root).map(|rank| team.start_send(rank, data)).collect();
    team.wait_all(sends).await;
}

/// The place of a rank in a binomial tree. Places count from the root, and a subtree has consecutive ones.
struct Tree {
    root: usize,
    size: usize,
    place: usize,
}

impl Tree {
    fn new(team: &impl Team, root: usize) -> Self {
        Self { root, size: team.size(), place: (team.rank() + team.size() - root) % team.size() }
    }

    fn parent(&self) -> Option<usize> {
        (self.place > 0).then(|| ((self.place & (self.place - 1)) + self.root) % self.size)
    }

    /// How many ranks the subtree has, this one included.
    fn span(&self) -> usize {
        if self.place == 0 { self.size } else { (1 << self.place.trailing_zeros()).min(self.size - self.place) }
    }

    /// The rank, the distance and the span of each child, the largest first.
    fn children(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let child = |away: usize| ((self.place + away + self.root) % self.size, away, away.min(self.span() - away));
        distances(self.span()).rev().map(child)
    }
}
