//! Prefix reductions. Buffers are contiguous, and `output` may be `input`.
//!
//! After the round at distance d, a rank has combined the 2d ranks up to itself.

use mpi_base::Result;
use mpi_memory::buffer::Buffer;
use mpi_memory::reduction::Reducer;

use super::distances;
use crate::collective::team::Team;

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
        let sending = (to < team.size()).then(|| team.start_send(to, &partial));
        if rank >= distance {
            team.receive(rank - distance, &arrived).await;
        }
        if let Some(sending) = sending {
            team.wait(sending).await;
        }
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
