//! Prefix reductions. Buffers are contiguous, and `output` may be `input`.
//!
//! After the round at distance d, a rank has combined the 2d ranks up to itself.

use super::distances;
use crate::Result;
use crate::buffer::Buffer;
use crate::collective::team::Team;
use crate::reduction::Reducer;
use crate::request::Request;

pub(crate) async fn inclusive(team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer) -> Result<()> {
    let (rank, mut partial) = (team.rank(), input);
    for distance in distances(team.size()) {
        let send = Some((rank + distance, partial)).filter(|&(to, _)| to < team.size());
        if let Some(from) = rank.checked_sub(distance) {
            team.reduce_from(from, reducer, partial, output, send).await?;
            partial = output;
        } else if let Some((to, data)) = send {
            team.send(to, data).await;
        }
    }
    partial.copy_to(output);
    Ok(())
}

/// The first rank's output is left as it is.
pub(crate) async fn exclusive(team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer) -> Result<()> {
    let (rank, partial, arrived) = (team.rank(), input.duplicate()?, Buffer::scratch(input.len())?);
    for distance in distances(team.size()) {
        let to = rank + distance;
        let sending = if to < team.size() { team.start_send(to, &partial) } else { Request::COMPLETE };
        if rank >= distance {
            team.receive(rank - distance, &arrived).await;
        }
        team.wait(sending).await;
        if rank >= distance {
            if distance == 1 {
                arrived.copy_to(output)
            } else {
                reducer.apply(&arrived, output, output)?
            }
            if to + distance < team.size() {
                reducer.apply(&arrived, &partial, &partial)?;
            }
        }
    }
    Ok(())
}
