//! Reduce and reduce-scatter. Buffers are contiguous.

use std::ops::Range;

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::allreduce::{LONG, allreduce};
use super::shared;
use crate::collective::grouping::Survivors;
use crate::collective::team::Team;

/// Among this many ranks, operands this long are reduced in shares.
pub(crate) const MANY_RANKS: usize = 4;
pub(crate) const LONG_OPERAND: usize = 4 * LONG;
/// With blocks this long on average, a reduce-scatter moves each block once, straight to its owner.
pub(crate) const LONG_BLOCK: usize = 2 << 10;

/// The root has an `output`, which may be its `input`.
pub(crate) async fn reduce(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: Option<&Buffer>,
    root: usize,
) -> Result<()> {
    if shared::reduce(team, reducer, input, output, root).await {
        Ok(())
    } else if team.size() >= MANY_RANKS && !team.is_crowded() && input.len() >= LONG_OPERAND {
        by_shares(team, reducer, input, output, root).await
    } else {
        by_tree(team, reducer, input, output, root).await
    }
}

/// Neighbouring runs of ranks merge. The root speaks for each run that it is in, so the result ends there.
pub(super) async fn by_tree(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: Option<&Buffer>,
    root: usize,
) -> Result<()> {
    let (rank, mut partial) = (team.rank(), None::<Buffer>);
    let speaker = |ranks: Range<usize>| if ranks.contains(&root) { root } else { ranks.start };
    for [own, theirs] in Survivors::of(team.size()).merges(rank) {
        let both = own.start.min(theirs.start)..own.end.max(theirs.end);
        let (other, operand) = (speaker(theirs), partial.as_ref().unwrap_or(input));
        if speaker(both) != rank {
            team.send(other, operand).await;
            return Ok(());
        }
        let work = partial.as_ref().or(output).cloned().map_or_else(|| input.scratch_beside(input.len()), Ok)?;
        team.reduce_from(other, reducer, operand, &work, None).await?;
        partial = Some(work);
    }
    if let (None, Some(output)) = (partial, output) {
        input.copy_to(output);
    }
    Ok(())
}

/// Each rank reduces a share, and sends it to the root. There are at least two ranks.
pub(super) async fn by_shares(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: Option<&Buffer>,
    root: usize,
) -> Result<()> {
    let survivors = Survivors::of(team.size());
    let work = output.cloned().map_or_else(|| input.scratch_beside(input.len()), Ok)?;
    let share = |place| Survivors::share(&work, reducer.unit(), place, survivors.count);
    if let Some(survivor) = survivors.pair_up(team, reducer, input, &work).await? {
        survivors.halve(team, reducer, survivor, &work).await?;
        if team.rank() != root {
            team.send(root, &share(survivor.0)).await;
        }
    }
    if team.rank() == root {
        let others = (0..survivors.count).filter(|&place| survivors.rank(place) != root);
        team.wait_all(others.map(|place| team.start_receive(survivors.rank(place), share(place).into())).collect())
            .await;
    }
    Ok(())
}

/// The block of each rank in `input` ends where `ends` says. `output` lies apart from `input`.
pub(crate) async fn reduce_scatter(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    ends: &[usize],
    output: &Buffer,
) -> Result<()> {
    let is_long = input.len() / team.size() >= LONG_BLOCK;
    if is_long && shared::reduce_scatter(team, reducer, input, ends, output).await {
        return Ok(());
    }
    if is_long || team.size() == 2 {
        return pairwise(team, reducer, input, ends, output).await;
    }
    let whole = input.scratch_beside(input.len())?;
    allreduce(team, reducer, input, &whole).await?;
    block(&whole, ends, team.rank()).copy_to(output);
    Ok(())
}

pub(super) fn block(whole: &Buffer, ends: &[usize], rank: usize) -> Buffer {
    let bytes = shared::block_range(ends, rank);
    whole.slice(bytes.start, bytes.len())
}

/// Operands come from ever lower ranks, and then from the highest down. Each of those two runs grows to the left.
pub(super) async fn pairwise(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    ends: &[usize],
    output: &Buffer,
) -> Result<()> {
    let (rank, size, own) = (team.rank(), team.size(), block(input, ends, team.rank()));
    let spare = || input.scratch_beside(if rank + 2 < size { output.len() } else { 0 });
    let (higher, arrived) = (spare()?, spare()?);
    let mut lower = &own;
    for step in 1..size {
        let (to, from) = ((rank + step) % size, (rank + size - step) % size);
        let given = block(input, ends, to);
        if from < rank || rank + 2 == size {
            team.reduce_from(from, reducer, lower, output, Some((to, &given))).await?;
            lower = output;
        } else if from == size - 1 {
            team.exchange(to, &given, from, &higher).await;
        } else {
            team.exchange(to, &given, from, &arrived).await;
            if team.has_operands() {
                reducer.apply(&arrived, &higher, &higher)?;
            }
        }
    }
    if rank + 2 < size && team.has_operands() {
        reducer.apply(lower, &higher, output)
    } else {
        super::copy_own(lower, output)
    }
}
