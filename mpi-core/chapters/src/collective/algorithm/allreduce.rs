//! All-reduce. Buffers are contiguous, and `output` may be `input`.

use std::ops::Range;

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::{distances, shared};
use crate::collective::grouping::Survivors;
use crate::collective::team::Team;
use crate::point_to_point::EAGER_LIMIT;

/// From this length on, it pays to have each rank reduce only a share.
pub(crate) const LONG: usize = 16 << 10;

/// Over a network, that pays only once each rank would send more than this in all.
const FAR_VOLUME: usize = 64 << 10;

/// Two ranks that combine the data as it comes save no bytes by shares, and lose a step. They take shares only where an
/// operand in place would need a copy, since its send may not have gone by then.
pub(crate) const LONGEST_EXCHANGED: usize = EAGER_LIMIT;

fn is_short(team: &impl Team, reducer: &Reducer, len: usize) -> bool {
    len < LONG
        || (team.size() == 2 && len <= LONGEST_EXCHANGED && reducer.kernel().is_some())
        || (team.is_far() && len.saturating_mul(team.size().ilog2() as usize) <= FAR_VOLUME)
}

impl Survivors {
    /// Pairs up. A rank that is left gets its place and its operand; the other one has sent its operand away.
    pub(super) async fn pair_up<'a>(
        self,
        team: &impl Team,
        reducer: &Reducer,
        input: &'a Buffer,
        work: &'a Buffer,
    ) -> Result<Option<(usize, &'a Buffer)>> {
        let rank = team.rank();
        if rank >= 2 * self.pairs {
            Ok(Some((rank - self.pairs, input)))
        } else if rank % 2 == 1 {
            team.reduce_from(rank - 1, reducer, input, work, None).await?;
            Ok(Some((rank / 2, work)))
        } else {
            team.send(rank + 1, input).await;
            Ok(None)
        }
    }

    /// The share of `data` that a place keeps once it has halved with all those nearer than `distance`.
    pub(super) fn share(data: &Buffer, unit: usize, place: usize, distance: usize) -> Buffer {
        let Range { start, end } = distances(distance).fold(0..data.len() / unit, |kept, bit| {
            let middle = kept.start.midpoint(kept.end);
            if place & bit == 0 { kept.start..middle } else { middle..kept.end }
        });
        data.slice(start * unit, (end - start) * unit)
    }

    /// Recursive halving, which leaves each place with its share of the result in `work`.
    pub(super) async fn halve(
        self,
        team: &impl Team,
        reducer: &Reducer,
        (place, operand): (usize, &Buffer),
        work: &Buffer,
    ) -> Result<()> {
        for distance in distances(self.count) {
            let (other, operand) = (place ^ distance, if distance == 1 { operand } else { work });
            let share = |data, place| Self::share(data, reducer.unit(), place, 2 * distance);
            let (given, kept, out) = (share(operand, other), share(operand, place), share(work, place));
            team.reduce_from(self.rank(other), reducer, &kept, &out, Some((self.rank(other), &given))).await?;
        }
        Ok(())
    }
}

pub(crate) async fn allreduce(team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer) -> Result<()> {
    if shared::allreduce(team, reducer, input, output).await {
        return Ok(());
    }
    allreduce_by(team, reducer, input, output, !is_short(team, reducer, output.len())).await
}

/// By recursive doubling, or `in_shares`: by halving, and then gathering the shares.
pub(super) async fn allreduce_by(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    in_shares: bool,
) -> Result<()> {
    let (rank, survivors) = (team.rank(), Survivors::of(team.size()));
    let Some((place, operand)) = survivors.pair_up(team, reducer, input, output).await? else {
        team.receive(rank + 1, output).await;
        return Ok(());
    };
    if survivors.count == 1 {
        input.copy_to(output);
    } else if in_shares {
        survivors.halve(team, reducer, (place, operand), output).await?;
        for distance in distances(survivors.count).rev() {
            let share = |place| Survivors::share(output, reducer.unit(), place, 2 * distance);
            let other = survivors.rank(place ^ distance);
            team.exchange(other, &share(place), other, &share(place ^ distance)).await;
        }
    } else {
        for distance in distances(survivors.count) {
            let (other, operand) = (survivors.rank(place ^ distance), if distance == 1 { operand } else { output });
            team.reduce_from(other, reducer, operand, output, Some((other, operand))).await?;
        }
    }
    if place < survivors.pairs {
        team.send(rank - 1, output).await;
    }
    Ok(())
}
