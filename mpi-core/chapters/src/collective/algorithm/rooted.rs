//! Gather and scatter. The root has `blocks`; it has no part of its own if that is in place.

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{Tree, copy_own, shared};
use crate::collective::Blocks;
use crate::collective::team::Team;

/// Among this many ranks, equal blocks this short go faster along a tree than to and from the root directly.
pub(crate) const MANY_RANKS: usize = 16;
pub(crate) const SHORT_BLOCK: usize = 2 << 10;

/// One rank's share in a gather or a scatter.
#[derive(Clone, Copy)]
pub(crate) struct Parts<'a> {
    pub own: Option<&'a Buffer>,
    pub blocks: Option<&'a Blocks>,
    /// Whether the call makes all parts equal.
    pub even: bool,
    pub root: usize,
}

impl Parts<'_> {
    fn len(&self) -> usize {
        self.blocks.map_or_else(|| self.own.map_or(0, Buffer::len), |blocks| blocks.len_of(0))
    }

    fn suit_a_tree(&self, team: &impl Team) -> bool {
        self.even && !team.is_crowded() && team.size() >= MANY_RANKS && self.len() <= SHORT_BLOCK
    }
}

pub(crate) async fn gather(team: &impl Team, parts: Parts<'_>) -> Result<()> {
    let own = parts.own.zip(parts.blocks).map_or(Ok(()), |(own, blocks)| copy_own(own, &blocks.block(parts.root)));
    match parts {
        _ if shared::gather(team, parts.own, parts.blocks, parts.root).await => {}
        _ if parts.suit_a_tree(team) => gather_by_tree(team, parts).await?,
        Parts { blocks: Some(blocks), .. } => collect(team, blocks, Some(parts.root)).await,
        Parts { own: Some(own), .. } => team.send(parts.root, own).await,
        _ => {}
    }
    own
}

pub(crate) async fn scatter(team: &impl Team, parts: Parts<'_>) -> Result<()> {
    match parts {
        _ if shared::scatter(team, parts.own, parts.blocks, parts.even, parts.root).await => {}
        _ if parts.suit_a_tree(team) => scatter_by_tree(team, parts).await?,
        Parts { blocks: Some(blocks), .. } => deal(team, blocks, Some(parts.root)).await,
        Parts { own: Some(own), .. } => team.receive(parts.root, own).await,
        _ => {}
    }
    parts.own.zip(parts.blocks).map_or(Ok(()), |(own, blocks)| copy_own(&blocks.block(parts.root), own))
}

/// Receives each rank's block, but for one.
pub(super) async fn collect(team: &impl Team, blocks: &Blocks, except: Option<usize>) {
    let others = (0..team.size()).filter(|&rank| Some(rank) != except);
    team.wait_all(others.map(|rank| team.start_receive(rank, blocks.block(rank).into())).collect()).await;
}

/// Sends each rank its block, but for one.
pub(super) async fn deal(team: &impl Team, blocks: &Blocks, except: Option<usize>) {
    let others = (0..team.size()).filter(|&rank| Some(rank) != except);
    team.wait_all(others.map(|rank| team.start_send(rank, &blocks.block(rank))).collect()).await;
}

async fn gather_by_tree(team: &impl Team, parts: Parts<'_>) -> Result<()> {
    let (tree, len) = (Tree::new(team, parts.root), parts.len());
    let packed = Buffer::scratch(tree.span() * len)?;
    if let Some(own) = parts.blocks.map(|blocks| blocks.block(parts.root)).as_ref().or(parts.own) {
        own.copy_to(&packed);
    }
    let receive = |(child, away, span)| team.start_receive(child, packed.slice(away * len, span * len).into());
    team.wait_all(tree.children().map(receive).collect()).await;
    if let Some(parent) = tree.parent() {
        team.send(parent, &packed).await;
    } else if let Some(blocks) = parts.blocks {
        blocks.fill(&packed, parts.root);
    }
    Ok(())
}

async fn scatter_by_tree(team: &impl Team, parts: Parts<'_>) -> Result<()> {
    let (tree, len) = (Tree::new(team, parts.root), parts.len());
    let packed =
        parts.blocks.map_or_else(|| Buffer::scratch(tree.span() * len), |blocks| blocks.rotated(parts.root))?;
    if let Some((parent, own)) = tree.parent().zip(parts.own) {
        team.receive(parent, &packed).await;
        packed.copy_to(own);
    }
    let send = |(child, away, span)| team.start_send(child, &packed.slice(away * len, span * len));
    team.wait_all(tree.children().map(send).collect()).await;
    Ok(())
}
