//! How the ranks of a collective call learn a small record of each other's.

use mpi_base::Result;
use mpi_memory::{Basic, Buffer, Builtin, Record, Reducer};

use super::algorithm::allgather::allgather;
use super::team::Team;
use super::{Blocks, Collective};
use crate::communicator::Communicator;

/// Room for a record from each rank, with this rank's in its place.
fn roll<T: Record>(own: T, rank: usize, size: usize) -> Result<Buffer> {
    let all = Buffer::scratch(size_of_val(&own) * size)?;
    all.store(rank, own);
    Ok(all)
}

/// The record that each rank gives.
pub(crate) async fn gather_in<T: Record>(team: &impl Team, own: T) -> Result<Vec<T>> {
    let all = roll(own, team.rank(), team.size())?;
    allgather(team, None, &Blocks::even(all.clone(), team.size())).await?;
    team.check().map(|()| all.records())
}

/// As [`gather_in`], for a blocking call on an intracommunicator.
pub(crate) fn gather<T: Record>(comm: &Communicator, own: T) -> Result<Vec<T>> {
    let all = roll(own, comm.rank(), comm.size())?;
    comm.run(Collective::Allgather { send: None, receive: Blocks::even(all.clone(), comm.size()) })?;
    Ok(all.records())
}

/// Whether any rank of an intracommunicator gives true.
pub(crate) fn is_true_anywhere(comm: &Communicator, own: bool) -> Result<bool> {
    let any = Buffer::holding(&u32::from(own))?;
    let reducer = Reducer::builtin(Builtin::Max, Basic::Uint32)?;
    comm.run(Collective::Allreduce { send: None, receive: any.clone(), reducer })?;
    Ok(any.load::<u32>(0) != 0)
}
