//! Collectives between the two groups of an intercommunicator.
//!
//! `across` reaches the other group and `within` this one. Most go through the first rank of each group.

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::reduce::{self, block};
use super::rooted::{self, Parts};
use super::{allgather, alltoall, broadcast};
use crate::collective::team::Team;
use crate::collective::{Blocks, Role};

pub(crate) async fn barrier(across: &impl Team, within: &impl Team) {
    let nothing = Buffer::EMPTY;
    super::barrier(within).await;
    if within.rank() == 0 {
        across.exchange(0, &nothing, 0, &nothing).await;
    }
    broadcast::broadcast(within, &nothing, 0).await;
}

pub(crate) async fn broadcast(across: &impl Team, within: &impl Team, data: &Buffer, role: Role) {
    if role.is_root {
        across.send(0, data).await;
    } else if role.has_part {
        if within.rank() == 0 {
            across.receive(role.root, data).await;
        }
        broadcast::broadcast(within, data, 0).await;
    }
}

pub(crate) async fn gather(across: &impl Team, parts: Parts<'_>) {
    if let Some(blocks) = parts.blocks {
        rooted::collect(across, blocks, None).await;
    } else if let Some(own) = parts.own {
        across.send(parts.root, own).await;
    }
}

pub(crate) async fn scatter(across: &impl Team, parts: Parts<'_>) {
    if let Some(blocks) = parts.blocks {
        rooted::deal(across, blocks, None).await;
    } else if let Some(own) = parts.own {
        across.receive(parts.root, own).await;
    }
}

pub(crate) async fn allgather(across: &impl Team, within: &impl Team, send: &Buffer, receive: &Blocks) -> Result<()> {
    let sending = across.start_send(0, send);
    if within.rank() == 0 {
        rooted::collect(across, receive, None).await;
    }
    across.wait(sending).await;
    if let Some(whole) = receive.whole() {
        broadcast::broadcast(within, whole, 0).await;
    } else if allgather::are_long(receive) {
        for rank in 0..receive.count() {
            broadcast::broadcast(within, &receive.block(rank), 0).await;
        }
    } else if within.rank() == 0 {
        broadcast::broadcast(within, &receive.rotated(0)?, 0).await;
    } else {
        let packed = Buffer::scratch(receive.total())?;
        broadcast::broadcast(within, &packed, 0).await;
        receive.fill(&packed, 0);
    }
    Ok(())
}

pub(crate) async fn alltoall(across: &impl Team, send: &Blocks, receive: &Blocks) {
    let ranks = (0..across.size()).map(|step| (across.rank() + step) % across.size());
    let each = |blocks: &Blocks| ranks.clone().map(|rank| (rank, blocks.block(rank))).collect::<Vec<_>>();
    alltoall::transfers(across, &each(send), &each(receive)).await;
}

/// This group's result, on its first rank.
async fn reduce_within(within: &impl Team, reducer: &Reducer, input: &Buffer) -> Result<Option<Buffer>> {
    let result = (within.rank() == 0).then(|| Buffer::scratch(input.len())).transpose()?;
    reduce::reduce(within, reducer, input, result.as_ref(), 0).await?;
    Ok(result)
}

/// The root has the `output`, and the ranks of the other group have an `input`.
pub(crate) async fn reduce(
    across: &impl Team,
    within: &impl Team,
    reducer: &Reducer,
    (input, output): (Option<&Buffer>, Option<&Buffer>),
    root: usize,
) -> Result<()> {
    if let Some(output) = output {
        across.receive(0, output).await;
    } else if let Some(input) = input
        && let Some(result) = reduce_within(within, reducer, input).await?
    {
        across.send(root, &result).await;
    }
    Ok(())
}

pub(crate) async fn allreduce(
    across: &impl Team,
    within: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
) -> Result<()> {
    if let Some(result) = reduce_within(within, reducer, input).await? {
        across.exchange(0, &result, 0, output).await;
    }
    broadcast::broadcast(within, output, 0).await;
    Ok(())
}

pub(crate) async fn reduce_scatter(
    across: &impl Team,
    within: &impl Team,
    reducer: &Reducer,
    (input, ends): (&Buffer, &[usize]),
    output: &Buffer,
) -> Result<()> {
    let mut blocks = None;
    if let Some(result) = reduce_within(within, reducer, input).await? {
        let theirs = Buffer::scratch(input.len())?;
        across.exchange(0, &result, 0, &theirs).await;
        blocks = Some(Blocks::uneven((0..ends.len()).map(|rank| block(&theirs, ends, rank)).collect()));
    }
    rooted::scatter(within, Parts { own: Some(output), blocks: blocks.as_ref(), even: false, root: 0 }).await
}
