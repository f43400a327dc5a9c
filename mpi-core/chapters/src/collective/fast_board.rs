//! The collectives that only move data, and take [one step](super::fast_step) on a board, for contiguous buffers. With `None`
//! nothing has happened.

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::Contiguous;

use super::algorithm::shared::{Contents, LONGEST_BROADCAST_STEP, read_step, suits};
use super::board::{Call, Part, SLOT};
use super::fast_step::Step;
use super::lazy_board::PlannedBoard;
use super::own_part::{copy_unless_in_place, own_copy};
use super::pace::Pace;
use crate::communicator::Communicator;

#[inline(always)]
pub(super) fn alone(data: Contiguous) -> [Part<'static>; 2] {
    [data.into(), Part::EMPTY]
}

/// The blocks for the ranks after this one, and then those for the ranks before it.
#[inline(always)]
fn around(blocks: Contiguous, rank: usize, len: usize) -> [Part<'static>; 2] {
    [Part::from(blocks).rest((rank + 1) * len), Part::from(blocks).slice(0, rank * len)]
}

impl Communicator {
    /// The board, if a call takes it. `len` is as for [`suits`].
    #[inline(always)]
    pub(super) fn board_for<'a>(&'a self, pace: Pace<'a>, call: Call, len: usize) -> Option<&'a PlannedBoard> {
        self.free_board(pace).filter(|plan| self.takes_board(plan, pace, call, len))
    }

    #[inline(always)]
    pub(super) fn takes_board(&self, plan: &PlannedBoard, pace: Pace<'_>, call: Call, len: usize) -> bool {
        let may_take_area = call.may_take_area() && matches!(pace, Pace::Wait) && plan.board.is_crowded();
        suits(call, self.size(), len) && !may_take_area
    }

    /// A leader that passes the data on takes the general path.
    #[inline(never)]
    pub(super) fn broadcast_on_board(
        &self,
        pace: Pace<'_>,
        data: Contiguous,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let len = data.len();
        let plan = self.board_for(pace, Call::Broadcast, len).filter(|_| len <= LONGEST_BROADCAST_STEP)?;
        if self.rank() == root {
            return self.post_only(pace, plan, Step::posting(Call::Broadcast, root, alone(data), 0..self.size()));
        }
        let (source, None) = plan.tree.relay(self.rank(), root) else { return None };
        let (step, place) = (Step::reading(Call::Broadcast, root, source..source + 1, len), Part::from(data));
        self.exchange_step(pace, plan, step, Contents::Whole, (len, place))
    }

    /// Takes a step that reads nothing.
    #[inline(always)]
    fn post_only(&self, pace: Pace<'_>, plan: &PlannedBoard, step: Step<'_>) -> Option<Result<OwnedRequest>> {
        self.step_at(pace, plan, step, |_| Ok(()))
    }

    /// Takes a step whose posts are only copied, into `places` that have `len` bytes for each.
    #[inline(always)]
    fn exchange_step(
        &self,
        pace: Pace<'_>,
        plan: &PlannedBoard,
        step: Step<'_>,
        contents: Contents,
        places: (usize, Part<'static>),
    ) -> Option<Result<OwnedRequest>> {
        let (writers, team) = (step.writers.clone(), [self.rank(), self.size()]);
        self.step_at(
            pace,
            plan,
            step,
            #[inline(always)]
            move |posted| read_step((posted.turn.posts(0), posted.are_alike), team, contents, writers, places),
        )
    }

    /// Only the root has `blocks`, and only it may have nothing to `send`.
    #[inline(never)]
    pub(super) fn gather_on_board(
        &self,
        pace: Pace<'_>,
        send: Option<Contiguous>,
        blocks: Option<Contiguous>,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let plan = self.board_for(pace, Call::Gather, 0)?;
        let Some(blocks) = blocks else {
            return self.post_only(pace, plan, Step::posting(Call::Gather, root, alone(send?), root..root + 1));
        };
        let len = self.block_len(send, blocks);
        let own = copy_unless_in_place(send, self.block(blocks, len, root)?)?;
        let step = Step { own, ..Step::reading(Call::Gather, root, 0..self.size(), len) };
        self.exchange_step(pace, plan, step, Contents::Whole, (len, blocks.into()))
    }

    /// Only the root has `blocks`, and only it may have nothing to `receive`.
    #[inline(never)]
    pub(super) fn scatter_on_board(
        &self,
        pace: Pace<'_>,
        blocks: Option<Contiguous>,
        receive: Option<Contiguous>,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let (plan, size) = (self.board_for(pace, Call::Scatter, 0)?, self.size());
        let Some(blocks) = blocks else {
            let (len, place) = (receive?.len(), Part::from(receive?));
            let step = Step::reading(Call::Scatter, root, root..root + 1, (size - 1) * len);
            return self.exchange_step(pace, plan, step, Contents::EqualBlocks, (len, place));
        };
        let len = self.block_len(receive, blocks);
        let own = copy_unless_in_place(self.block(blocks, len, root)?, receive)?;
        self.post_only(
            pace,
            plan,
            Step { own, ..Step::posting(Call::Scatter, root, around(blocks, root, len), 0..size) },
        )
    }

    /// With nothing to `send`, this rank's block is in place.
    #[inline(never)]
    pub(super) fn allgather_on_board(
        &self,
        pace: Pace<'_>,
        send: Option<Contiguous>,
        blocks: Contiguous,
    ) -> Option<Result<OwnedRequest>> {
        let len = self.block_len(send, blocks);
        let (plan, block) = (self.board_for(pace, Call::Allgather, len)?, self.block(blocks, len, self.rank())?);
        let own = copy_unless_in_place(send, block)?;
        let step = Step { own, ..Step::among(self.size(), Call::Allgather, alone(send.unwrap_or(block))) };
        self.exchange_step(pace, plan, step, Contents::Whole, (len, blocks.into()))
    }

    /// With nothing to `send`, the blocks are swapped in place.
    #[inline(never)]
    pub(super) fn alltoall_on_board(
        &self,
        pace: Pace<'_>,
        send: Option<Contiguous>,
        receive: Contiguous,
    ) -> Option<Result<OwnedRequest>> {
        let (plan, rank, len) =
            (self.board_for(pace, Call::Alltoall, receive.len())?, self.rank(), receive.len() / self.size());
        let own = match send {
            Some(send) => Some(own_copy(self.block(send, len, rank)?, self.block(receive, len, rank)?)?),
            None => (receive.len() <= SLOT).then_some(None)?,
        };
        let step = Step { own, ..Step::among(self.size(), Call::Alltoall, around(send.unwrap_or(receive), rank, len)) };
        self.exchange_step(pace, plan, step, Contents::EqualBlocks, (len, receive.into()))
    }

    /// That of this rank's `own` part, which is one of the `blocks` where it is in place.
    #[inline(always)]
    fn block_len(&self, own: Option<Contiguous>, blocks: Contiguous) -> usize {
        own.map_or_else(|| blocks.len() / self.size(), Contiguous::len)
    }

    /// The block of a rank, if all have `len` bytes.
    #[inline(always)]
    fn block(&self, blocks: Contiguous, len: usize, rank: usize) -> Option<Contiguous> {
        (blocks.len() == self.size() * len).then(|| Part::from(blocks).slice(rank * len, len).bytes())
    }
}
