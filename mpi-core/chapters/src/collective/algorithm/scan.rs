//! Prefix reductions. Buffers are contiguous, and `output` may be `input`.

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer};

use super::{distances, shared};
use crate::collective::team::Team;

/// From so many bytes for each rank on, the prefixes go from rank to rank in a chain.
const LONG_FOR_EACH: usize = 4 << 10;
/// The same where each piece may cost a network's latency.
const LONG_FOR_EACH_FAR: usize = 64 << 10;
/// The pieces for each rank of a chain. With more it fills sooner, and takes more messages.
const PIECES_FOR_EACH: usize = 2;

/// Whether a scan of `len` bytes takes the chain.
#[inline(always)]
pub(crate) fn is_long(len: usize, size: usize, is_far: bool) -> bool {
    size > 2 && len >= least_long(size, is_far)
}

#[inline(always)]
fn least_long(size: usize, is_far: bool) -> usize {
    size * if is_far { LONG_FOR_EACH_FAR } else { LONG_FOR_EACH }
}

/// Unless the scan is `inclusive`, the first rank's output is left as it is.
pub(crate) async fn scan(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    inclusive: bool,
) -> Result<()> {
    let is_long = is_long(input.len(), team.size(), team.is_far());
    let has_ended = match is_long {
        true => !shared::agree_on_scan(team, reducer, input.len(), least_long(team.size(), team.is_far())).await,
        false => shared::scan(team, reducer, input, output, inclusive).await,
    };
    if has_ended {
        return Ok(());
    }
    let scan_from = async |first, input| match is_long {
        true => chain(team, reducer, input, output, first).await,
        false => doubling(team, reducer, input, output, first).await,
    };
    if inclusive {
        return scan_from(0, input).await;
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
    if rank > 0 { scan_from(1, output).await } else { Ok(()) }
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

/// The same, where each rank passes its result on to the next, a piece at a time. So it receives and combines each byte
/// once, however many the ranks are. The pieces are as many for any length, so ranks that differ in that still meet.
pub(super) async fn chain(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    first: usize,
) -> Result<()> {
    let (rank, count, unit) = (team.rank(), PIECES_FOR_EACH * team.size(), reducer.unit());
    let len = input.len().div_ceil(count).next_multiple_of(unit);
    let piece = |data: &Buffer, index: usize| {
        let start = data.len().min(index * len);
        data.slice(start, len.min(data.len() - start))
    };
    let next = Some(rank + 1).filter(|&next| next < team.size());
    let mut done = None;
    for index in 0..count {
        let own = piece(input, index);
        let send = next.zip(done.as_ref());
        if rank > first {
            let out = piece(output, index);
            team.reduce_from(rank - 1, reducer, &own, &out, send).await?;
            done = Some(out);
        } else {
            if let Some(next) = next {
                team.send(next, &own).await;
            }
            own.copy_to(&piece(output, index));
        }
    }
    if let Some((next, last)) = next.zip(done) {
        team.send(next, &last).await;
    }
    Ok(())
}
