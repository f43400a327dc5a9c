//! A blocking barrier or short all-reduce among few ranks, in few instructions. It takes the same step on the board as
//! the general path, so each rank may come either way. With `None` nothing has happened.

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope};
use mpi_memory::{Basic, Builtin, Contiguous, Kernel};

use super::Lifetime;
use super::algorithm::shared::{fold_posts, is_one_step, suits};
use super::board::{Call, Part};
use super::comm_team::{make_progress_in_turn, watch_in_call};
use super::state::State;
use crate::communicator::Communicator;

impl Communicator {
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
        let is_clear = self.engine().is_gate_open() && self.condition().is_sound();
        if !(is_clear && plan.tree.is_flat() && is_one_step(size, len) && suits(call, size, len)) {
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
            |thorough| turn.absent(0, 0..size, thorough),
            awaited,
        );
        if let Err(error) = if posted.is_ok() { turn.require_total(0, 0..size, len) } else { posted } {
            return Some(Err(turn.fail(error)));
        }
        turn.note_all_at(0);
        match kernel {
            Some(kernel) if size == 2 && rank == 0 => output.combine(kernel, input, turn.part(1, 0, len)),
            Some(kernel) if size == 2 => output.combine(kernel, turn.part(0, 0, len), input),
            Some(kernel) => fold_posts(&plan.tree.top().fold, &turn, kernel, rank, [input, output]),
            None => {}
        }
        Some(Ok(()))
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
}
