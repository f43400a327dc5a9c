//! Prefix reductions. Buffers are contiguous, and `output` may be `input`.

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::{distances, shared};
use crate::collective::team::Team;

/// Unless the scan is `inclusive`, the first rank's output is left as it is.
pub(crate) async fn scan(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    inclusive: bool,
) -> Result<()> {
    if shared::scan(team, reducer, input, output, inclusive).await {
        return Ok(());
    }
    if inclusive {
        return doubling(team, reducer, input, output, 0).await;
    }
    // Each operand moves up by one rank. So the result is the inclusive one of the rank below, bit for bit.
    let (rank, is_last) = (team.rank(), team.rank() + 1 == team.size());
    let kept = if rank > 0 && !is_last && input.is(output) { input.duplicate_beside()? } else { input.clone() };
    let sending = (!is_last).then(|| team.start_send(rank + 1, &kept));
    if rank > 0 {
        team.receive(rank - 1, output).await;
    }
    if let Some(sending) = sending {
        team.wait(sending).await;
    }
    if rank > 0 { doubling(team, reducer, output, output, 1).await } else { Ok(()) }
}

/// An inclusive scan among the ranks from `first` on. After the round at distance d, a rank has combined the 2d ranks
/// up to itself.
async fn doubling(team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer, first: usize) -> Result<()> {
    let (rank, mut partial) = (team.rank(), input);
    for distance in distances(team.size() - first) {
        let send = Some((rank + distance, partial)).filter(|&(to, _)| to < team.size());
        if rank >= first + distance {
            team.reduce_from(rank - distance, reducer, partial, output, send).await?;
            partial = output;
        } else if let Some((to, data)) = send {
            team.send(to, data).await;
        }
    }
    partial.copy_to(output);
    Ok(())
}
