//! From a collective to its algorithm. Reductions get their data packed on the way.

use mpi_base::Result;
use mpi_memory::{Buffer, Reducer, packed};

use super::Collective::{self, *};
use super::algorithm::levels::Levels;
use super::algorithm::rooted::{self, Parts};
use super::algorithm::{self, allgather, allreduce, alltoall, broadcast, inter, reduce, scan};
use super::comm_team::CommTeam;
use super::lazy_board::LazyBoard;
use super::team::Team;
use super::verifier::Verifier;
use crate::communicator::Communicator;

/// Where a result goes first: to its own place if that is contiguous, and on the host or beside the input.
#[inline]
fn room_for(receive: &Buffer, input: &Buffer) -> Result<Buffer> {
    let is_fit = receive.address().is_some() || (receive.is_beside(input) && receive.location().is_some());
    if is_fit { Ok(receive.clone()) } else { input.scratch_beside(receive.len()) }
}

/// The input and the output of a reduction, packed. They are the same where it is in place.
fn operands(reducer: &Reducer, send: Option<&Buffer>, receive: &Buffer) -> Result<(Buffer, Buffer)> {
    let input = reducer.operand(send.unwrap_or(receive))?;
    let output = if send.is_some() { room_for(receive, &input)? } else { input.clone() };
    Ok((input, output))
}

/// As [`operands`], where only the root has an output.
fn rooted_operands(
    reducer: &Reducer,
    send: Option<&Buffer>,
    receive: Option<&Buffer>,
) -> Result<(Buffer, Option<Buffer>)> {
    match receive {
        Some(receive) => operands(reducer, send, receive).map(|(input, output)| (input, Some(output))),
        None => Ok((send.map_or(Ok(Buffer::EMPTY), |send| reducer.operand(send))?, None)),
    }
}

impl Collective {
    /// Whether it reduces by a function of the user's.
    pub(super) fn has_function(&self) -> bool {
        match self {
            Reduce { reducer, .. }
            | Allreduce { reducer, .. }
            | ReduceScatter { reducer, .. }
            | Scan { reducer, .. } => reducer.kernel().is_none(),
            _ => false,
        }
    }

    /// `board` is for the communicator's ranks on this host.
    pub(super) async fn drive(
        &self,
        comm: &Communicator,
        tag: i32,
        blocks: bool,
        board: Option<&LazyBoard>,
        verifier: Option<&Verifier>,
    ) -> Result<()> {
        let mut within = CommTeam::within(comm, tag)?.blocking(blocks).verified(verifier);
        if comm.is_inter() {
            let across = CommTeam::across(comm, tag)?.blocking(blocks).verified(verifier);
            Box::pin(self.between(&across, &within)).await.and(across.verdict())?;
        } else if !blocks && let Some(exchange) = comm.start_as_pair(self, &within) {
            exchange.finish(&within).await?;
        } else if let Some(levels) = comm.levels().filter(|levels| self.suits(levels)) {
            within.board = board;
            Box::pin(self.by_levels(&within, levels)).await?;
        } else {
            within.board = board.filter(|_| comm.boards().is_some_and(|boards| boards.have_all));
            self.among(&within).await?;
        }
        within.verdict()
    }

    fn parts(&self) -> Parts<'_> {
        let (Gather { own, blocks, even, role } | Scatter { own, blocks, even, role }) = self else {
            unreachable!("only a gather and a scatter have parts")
        };
        Parts { own: own.as_ref(), blocks: blocks.as_ref(), even: *even, root: role.root }
    }

    pub(super) async fn among(&self, team: &impl Team) -> Result<()> {
        match self {
            Barrier => algorithm::barrier(team).await,
            Broadcast { data, role } => broadcast::broadcast(team, data, role.root).await,
            Gather { .. } => rooted::gather(team, self.parts()).await?,
            Scatter { .. } => rooted::scatter(team, self.parts()).await?,
            Allgather { send, receive } => allgather::allgather(team, send.as_ref(), receive).await?,
            Alltoall { send, receive } => alltoall::alltoall(team, send.as_ref(), receive).await?,
            Transfers { sends, receives } => alltoall::transfers(team, sends, receives).await,
            Reduce { send, receive, reducer, role } => {
                let (input, output) = rooted_operands(reducer, send.as_ref(), receive.as_ref())?;
                reduce::reduce(team, reducer, &input, output.as_ref(), role.root).await?;
                output.zip(receive.as_ref()).inspect(|(output, receive)| output.copy_to(receive));
            }
            Allreduce { send, receive, reducer } => {
                let (input, output) = operands(reducer, send.as_ref(), receive)?;
                allreduce::allreduce(team, reducer, &input, &output).await?;
                output.copy_to(receive);
            }
            ReduceScatter { send, ends, receive, in_place, reducer } => {
                let input = reducer.operand(send)?;
                let output = if *in_place { input.scratch_beside(receive.len())? } else { room_for(receive, &input)? };
                reduce::reduce_scatter(team, reducer, &input, ends, &output).await?;
                output.copy_to(receive);
            }
            Scan { send, receive, reducer, inclusive } => {
                let (input, output) = operands(reducer, send.as_ref(), receive)?;
                scan::scan(team, reducer, &input, &output, *inclusive).await?;
                if *inclusive || team.rank() > 0 {
                    output.copy_to(receive);
                }
            }
        }
        Ok(())
    }

    /// A user's operation may not commute, so it needs the hosts in rank order.
    fn suits(&self, levels: &Levels) -> bool {
        match self {
            Barrier | Broadcast { .. } => true,
            Reduce { reducer, .. } | Allreduce { reducer, .. } => levels.is_in_order() || reducer.kernel().is_some(),
            Allgather { receive, .. } => {
                levels.is_in_order() && (receive.whole().is_some() || !allgather::are_long(receive))
            }
            _ => false,
        }
    }

    pub(super) async fn by_levels(&self, team: &impl Team, levels: &Levels) -> Result<()> {
        match self {
            Broadcast { data, role } => levels.broadcast(team, data, role.root).await,
            Reduce { send, receive, reducer, role } => {
                let (input, output) = rooted_operands(reducer, send.as_ref(), receive.as_ref())?;
                levels.reduce(team, reducer, &input, output.as_ref(), role.root).await?;
                output.zip(receive.as_ref()).inspect(|(output, receive)| output.copy_to(receive));
            }
            Allreduce { send, receive, reducer } => {
                let (input, output) = operands(reducer, send.as_ref(), receive)?;
                levels.allreduce(team, reducer, &input, &output).await?;
                output.copy_to(receive);
            }
            Allgather { send, receive } => {
                let own = send.as_ref().map_or(Ok(()), |send| algorithm::copy_own(send, &receive.block(team.rank())));
                levels.allgather(team, receive).await.and(own)?;
            }
            _ => levels.barrier(team).await?,
        }
        Ok(())
    }

    pub(super) async fn between(&self, across: &impl Team, within: &impl Team) -> Result<()> {
        match self {
            Barrier => inter::barrier(across, within).await,
            Broadcast { data, role } => inter::broadcast(across, within, data, *role).await,
            Gather { .. } => inter::gather(across, self.parts()).await,
            Scatter { .. } => inter::scatter(across, self.parts()).await,
            Allgather { send: Some(send), receive } => inter::allgather(across, within, send, receive).await?,
            Alltoall { send: Some(send), receive } => inter::alltoall(across, send, receive).await,
            Reduce { send, receive, reducer, role } => {
                let input = send.as_ref().map(packed).transpose()?;
                inter::reduce(across, within, reducer, (input.as_ref(), receive.as_ref()), role.root).await?;
            }
            Allreduce { send: Some(send), receive, reducer } => {
                inter::allreduce(across, within, reducer, &packed(send)?, receive).await?;
            }
            ReduceScatter { send, ends, receive, reducer, .. } => {
                inter::reduce_scatter(across, within, reducer, (&packed(send)?, ends), receive).await?;
            }
            _ => unreachable!("`admit` refuses the rest on an intercommunicator"),
        }
        Ok(())
    }
}
