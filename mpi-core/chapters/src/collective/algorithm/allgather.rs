//! All-gather.

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{copy_own, distances, shared};
use crate::collective::Blocks;
use crate::collective::team::Team;

/// With blocks this long on average, saving steps is not worth a second copy.
pub(crate) const LONG_BLOCK: usize = 8 << 10;

/// Whether the blocks had better go one by one than be packed.
pub(crate) fn are_long(blocks: &Blocks) -> bool {
    blocks.total() / blocks.count() >= LONG_BLOCK
}

/// With no `send`, this rank's block is in place.
pub(crate) async fn allgather(team: &impl Team, send: Option<&Buffer>, receive: &Blocks) -> Result<()> {
    let own = send.map_or(Ok(()), |send| copy_own(send, &receive.block(team.rank())));
    if shared::allgather(team, receive).await {
        return own;
    }
    if team.size() <= 3 || are_long(receive) {
        ring(team, receive, None).await;
    } else {
        bruck(team, receive).await?;
    }
    own
}

/// Each rank passes on the block that it got last. A `full` rank has all of them already, and gets none.
pub(super) async fn ring(team: &impl Team, blocks: &Blocks, full: Option<usize>) {
    let (rank, size) = (team.rank(), team.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    for step in 0..size - 1 {
        let block = |owner: usize| blocks.block((owner + size - step) % size);
        let sending = (full != Some(next)).then(|| team.start_send(next, &block(rank)));
        if full != Some(rank) {
            team.receive(previous, &block(previous)).await;
        }
        if let Some(sending) = sending {
            team.wait(sending).await;
        }
    }
}

/// Each round doubles the run of blocks that a rank has, from its own on.
pub(super) async fn bruck(team: &impl Team, blocks: &Blocks) -> Result<()> {
    let (rank, size, packed) = (team.rank(), team.size(), Buffer::scratch(blocks.total())?);
    let bytes = |first: usize, count: usize| (first..first + count).map(|at| blocks.len_of((rank + at) % size)).sum();
    blocks.block(rank).copy_to(&packed);
    for distance in distances(size) {
        let count = distance.min(size - distance);
        let (held, coming) =
            (packed.slice(0, bytes(0, count)), packed.slice(bytes(0, distance), bytes(distance, count)));
        team.exchange((rank + size - distance) % size, &held, (rank + distance) % size, &coming).await;
    }
    blocks.fill(&packed, rank);
    Ok(())
}
