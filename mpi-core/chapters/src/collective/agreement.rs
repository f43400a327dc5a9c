//! Collective checks: a call that fails on one rank fails on all, so that none is left waiting for the others.

use mpi_base::{Error, ErrorClass, Result, ensure};
use mpi_engine::wait;
use mpi_memory::Buffer;

use super::Lifetime;
use super::algorithm::broadcast::broadcast;
use super::census::{gather, gather_in};
use super::comm_team::CommTeam;
use super::team::Team;
use crate::communicator::Communicator;

/// The class of a failure, and the length of its cause; zeros for none.
fn summary<T>(own: &Result<T>) -> [i64; 2] {
    match own {
        Ok(_) => [0; 2],
        Err(error) => [error.class() as i64 + 1, error.to_string().len() as i64],
    }
}

/// Gives the ranks that have not failed the error of the first that has.
async fn spread<T>(team: &impl Team, own: Result<T>, summaries: Vec<[i64; 2]>) -> Result<T> {
    let Some(rank) = summaries.iter().position(|&[class, _]| class != 0) else { return own };
    let [class, len] = summaries[rank];
    let cause = match &own {
        Err(error) if rank == team.rank() => Buffer::holding(error.to_string().as_bytes())?,
        _ => Buffer::scratch(len as usize)?,
    };
    broadcast(team, &cause, rank).await;
    let cause = team.check().and_then(|()| cause.to_vec())?;
    let class = ErrorClass::ALL[class as usize - 1];
    own.and(Err(Error::lazily(class, || format!("on rank {rank}, {}", String::from_utf8_lossy(&cause)))))
}

/// A result that is an error on all ranks if it is one on any. No rank gets it before all have come.
pub(crate) async fn agree_in<T>(team: &impl Team, own: Result<T>) -> Result<T> {
    let summaries = gather_in(team, summary(&own)).await?;
    spread(team, own, summaries).await
}

/// As [`agree_in`], for a blocking call.
pub(crate) fn agree<T>(comm: &Communicator, own: Result<T>) -> Result<T> {
    let summaries = gather(comm, summary(&own))?;
    if summaries.iter().all(|&[class, _]| class == 0) {
        return own;
    }
    wait::block_on(comm.engine(), spread(&CommTeam::within(comm, comm.next_tag(Lifetime::Once))?, own, summaries))
}

/// Refuses an argument that is not the same on all ranks.
pub(crate) fn require_same(mut values: impl Iterator<Item = i64>, name: &str) -> Result<()> {
    let first = values.next();
    let other = values.position(|value| Some(value) != first).map_or(0, |index| index + 1);
    ensure!(other == 0, NotSame, "{name} differs between ranks 0 and {other}, but must be the same on all");
    Ok(())
}
