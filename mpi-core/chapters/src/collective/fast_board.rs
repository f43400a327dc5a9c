//! A blocking barrier, or a short all-reduce, among few ranks, in few instructions. It takes the same step on the board as
//! the general path, so each rank may come either way. With `None` nothing has happened.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope, OwnedRequest, task};
use mpi_memory::{Basic, Builtin, Contiguous, Kernel};

use super::Lifetime;
use super::algorithm::shared::{fold_posts, is_one_step, suits};
use super::board::{Call, Part, Turn};
use super::comm_team::{CommTeam, make_progress_in_turn, watch_in_call};
use super::lazy_board::PlannedBoard;
use super::state::State;
use super::team::Team;
use crate::communicator::Communicator;

impl Communicator {
    #[inline(always)]
    fn takes_one_step(&self, plan: &PlannedBoard, call: Call, len: usize) -> bool {
        let size = self.size();
        self.condition().is_sound() && plan.tree.is_flat() && is_one_step(size, len) && suits(call, size, len)
    }

    #[inline(always)]
    fn meet_fast(
        &self,
        call: Call,
        kernel: Option<Kernel>,
        [input, output]: [Part<'_>; 2],
        checksum: u32,
    ) -> Option<Result<()>> {
        let (rank, size, len) = (self.rank(), self.size(), input.len());
        let plan = self.annexes.find::<State>()?.whole_board()?;
        if !(self.engine().is_gate_open() && self.takes_one_step(plan, call, len)) {
            return None;
        }
        let turn = plan.board.begin(call, 0)?.with_checksum(checksum);
        let awaited = |rank: usize| Envelope::new(self.context(ContextOffset::Collective), rank as i32, 0);
        if turn.lagging(0, false).is_some()
            && let Err(error) = watch_in_call(self, |thorough| turn.lagging(0, thorough), awaited)
        {
            return Some(Err(turn.fail(error)));
        }
        input.copy_to(turn.part(rank, 0, len));
        turn.publish(0, len, (0..size).into());
        self.next_tag(Lifetime::Call);
        make_progress_in_turn(self, turn.number());
        let posted = watch_in_call(
            self,
            #[inline(always)]
            |thorough| turn.absent_with_posts(len, thorough),
            awaited,
        );
        Some(self.conclude_step(plan, turn, posted, kernel, [input, output]))
    }

    /// Ends the turn, once all have `posted`.
    #[inline(always)]
    fn conclude_step(
        &self,
        plan: &PlannedBoard,
        turn: Turn<'_>,
        posted: Result<()>,
        kernel: Option<Kernel>,
        [input, output]: [Part<'_>; 2],
    ) -> Result<()> {
        let (rank, size, len) = (self.rank(), self.size(), input.len());
        if let Err(error) = if posted.is_ok() { turn.require_total(0, 0..size, len) } else { posted } {
            return Err(turn.fail(error));
        }
        turn.note_all_at(0);
        match kernel {
            Some(kernel) if size == 2 && rank == 0 => output.combine(kernel, input, turn.part(1, 0, len)),
            Some(kernel) if size == 2 => output.combine(kernel, turn.part(0, 0, len), input),
            Some(kernel) => fold_posts(&plan.tree.top().fold, &turn, kernel, rank, [input, output]),
            None => {}
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn barrier_fast(&self) -> Option<Result<()>> {
        self.meet_fast(Call::Barrier, None, [Part::EMPTY; 2], 0)
    }

    /// All-reduces a few predefined values. The checksum is zero, or that of [`checksum`](Self::checksum).
    #[inline(always)]
    pub fn allreduce_fast(
        &self,
        send: Contiguous,
        receive: Contiguous,
        operation: Builtin,
        basic: Basic,
        checksum: u32,
    ) -> Option<Result<()>> {
        self.meet_fast(Call::Allreduce, Some(Kernel::find(operation, basic)?), [send.into(), receive.into()], checksum)
    }

    /// Starts such an all-reduce, if no earlier one has the board. It posts first, and needs a task only if another rank
    /// has yet to.
    #[inline(always)]
    pub fn start_allreduce_fast(
        self: &Arc<Self>,
        send: Contiguous,
        receive: Contiguous,
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (size, len, parts) = (self.size(), send.len(), [Part::from(send), receive.into()]);
        let state = self.annexes.find::<State>()?;
        let number = state.begun[Lifetime::Once as usize].load(Relaxed);
        let boards = state.whole_boards().filter(|boards| boards.queue.is_empty() && state.cohorts.admits(number))?;
        let plan = boards.nonblocking.get().filter(|plan| self.takes_one_step(plan, Call::Allreduce, len))?;
        let turn = plan.board.begin_if_free(Call::Allreduce)?;
        parts[0].copy_to(turn.part(self.rank(), 0, len));
        turn.publish(0, len, (0..size).into());
        let tag = self.next_tag(Lifetime::Once) | Call::Allreduce.signature(None);
        if turn.absent(0, 0..size, false).is_none() && turn.require_total(0, 0..size, len).is_ok() {
            let result = self.conclude_step(plan, turn, Ok(()), Some(kernel), parts);
            make_progress_in_turn(self, number.into());
            return Some(result.map(|()| OwnedRequest::COMPLETE));
        }
        let (comm, turn) = (self.clone(), turn.suspend());
        Some(task::spawn_with(self.engine(), |request| {
            let ticket = boards.queue.join(request);
            async move {
                let found = comm.collectives().whole_boards().and_then(|it| Some((&it.queue, it.nonblocking.get()?)));
                let Some((queue, plan)) = found else { unreachable!("a communicator keeps its boards") };
                let turn = plan.board.resume(turn);
                let posted = match CommTeam::within(&comm, tag) {
                    Ok(team) => {
                        let posted = team.watch(|thorough| turn.absent(0, 0..size, thorough)).await;
                        posted.inspect_err(|error| team.fail(error.clone()))
                    }
                    Err(error) => Err(error),
                };
                let result = comm.conclude_step(plan, turn, posted, Some(kernel), parts);
                queue.leave(ticket);
                comm.ending(result)
            }
        }))
    }
}
