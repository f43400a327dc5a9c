//! The collectives that take [one step](super::fast_step) on a board, for contiguous buffers. With `None` nothing has
//! happened.

use std::sync::Arc;

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::{Basic, Builtin, Contiguous, Kernel};

use super::algorithm::scan;
use super::algorithm::shared::{
    Contents, LONGEST_BROADCAST_STEP, LONGEST_OF_PAIR, fold_posts, is_one_step, read_step, suits,
};
use super::board::{Call, Part, mismatch};
use super::fast_step::{Posted, Step};
use super::fold::Fold;
use super::lazy_board::PlannedBoard;
use super::own_part::{copy_unless_in_place, own_copy};
use super::pace::Pace;
use crate::communicator::Communicator;

#[inline(always)]
fn alone(data: Contiguous) -> [Part<'static>; 2] {
    [data.into(), Part::EMPTY]
}

/// The blocks for the ranks after this one, and then those for the ranks before it.
#[inline(always)]
fn around(blocks: Contiguous, rank: usize, len: usize) -> [Part<'static>; 2] {
    [Part::from(blocks).rest((rank + 1) * len), Part::from(blocks).slice(0, rank * len)]
}

/// What one rank combines with the posts of the first ranks, and where the result goes.
#[derive(Clone, Copy)]
struct Folding {
    rank: usize,
    /// How many ranks those are.
    operands: usize,
    kernel: Kernel,
    input: Part<'static>,
    output: Part<'static>,
}

impl Folding {
    #[inline(always)]
    fn by(self, fold: &Fold, Posted { turn, are_alike, .. }: Posted<'_>) -> Result<()> {
        let (Self { rank, operands, kernel, input, output }, posts) = (self, turn.posts(0));
        match (operands, rank) {
            _ if !are_alike => return Err(mismatch()),
            (2, 0 | 1) => self.of_other()(posts.part(1 - rank, input.len())),
            _ => fold_posts(fold, turn, kernel, rank, [input, output]),
        }
        Ok(())
    }

    /// For the post of the other of two.
    #[inline(always)]
    fn of_other(self) -> impl FnOnce(Part<'_>) {
        #[inline(always)]
        move |other: Part<'_>| {
            let [left, right] = if self.rank == 0 { [self.input, other] } else { [other, self.input] };
            self.output.combine(self.kernel, left, right);
        }
    }

    /// For the posts of all ranks.
    #[inline(always)]
    fn of_all(self) -> impl FnOnce(Posted<'_>) -> Result<()> {
        #[inline(always)]
        move |posted: Posted<'_>| self.by(&posted.plan.tree.top().fold, posted)
    }
}

impl Communicator {
    /// The board, if a call takes it. `len` is as for [`suits`].
    #[inline(always)]
    fn board_for<'a>(&'a self, pace: Pace<'a>, call: Call, len: usize) -> Option<&'a PlannedBoard> {
        let plan = self.free_board(pace)?;
        let may_take_area = call.may_take_area() && matches!(pace, Pace::Wait) && plan.board.is_crowded();
        (suits(call, self.size(), len) && !may_take_area).then_some(plan)
    }

    /// The same for a reduction in one step.
    #[inline(always)]
    fn flat_board_for<'a>(&'a self, pace: Pace<'a>, call: Call, len: usize) -> Option<&'a PlannedBoard> {
        let plan = self.board_for(pace, call, len)?;
        (plan.tree.is_flat() && is_one_step(call, self.size(), len, plan.board.is_crowded())).then_some(plan)
    }

    #[inline(always)]
    fn folding(&self, operands: usize, kernel: Kernel, [input, output]: [Contiguous; 2]) -> Folding {
        Folding { rank: self.rank(), operands, kernel, input: input.into(), output: output.into() }
    }

    /// `MPI_Barrier`.
    #[inline(always)]
    pub fn barrier_fast(&self) -> Option<Result<()>> {
        let state = self.collectives();
        match self.swapping_board(state, Pace::Wait) {
            Some(board) => self.swap((state, board), (Call::Barrier, 0), Part::EMPTY, |_| {}),
            None => self.barrier_in_one_step(),
        }
    }

    #[inline(never)]
    fn barrier_in_one_step(&self) -> Option<Result<()>> {
        let Some(plan) = self.flat_board_for(Pace::Wait, Call::Barrier, 0) else {
            return self.is_alone().then_some(Ok(()));
        };
        self.take_step(
            plan,
            Step::among(self.size(), Call::Barrier, [Part::EMPTY; 2]),
            #[inline(always)]
            |posted| if posted.are_alike { Ok(()) } else { Err(mismatch()) },
        )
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
        let (kernel, state) = (Kernel::find(operation, basic)?, self.collectives());
        let Some(board) = self.swapping_board(state, Pace::Wait).filter(|_| send.len() <= LONGEST_OF_PAIR) else {
            return self.allreduce_in_one_step([send, receive], kernel, checksum);
        };
        let read = self.folding(2, kernel, [send, receive]).of_other();
        // A rank with far more data has sent a message. The answer to that tells of the mistake.
        let by_message = || self.allreduce_by_message(Pace::Wait, [send, receive], kernel).map(|done| done.map(drop));
        self.swap((state, board), (Call::Allreduce, checksum), send.into(), read).or_else(by_message)
    }

    #[inline(never)]
    fn allreduce_in_one_step(
        &self,
        [send, receive]: [Contiguous; 2],
        kernel: Kernel,
        checksum: u32,
    ) -> Option<Result<()>> {
        let size = self.size();
        let Some(plan) = self.flat_board_for(Pace::Wait, Call::Allreduce, send.len()) else {
            if !self.is_alone() {
                let done = (checksum == 0).then(|| self.allreduce_as_pair(Pace::Wait, [send, receive], kernel))??;
                return Some(done.map(drop));
            }
            if send.address() != receive.address() {
                send.copy_to(receive);
            }
            return Some(Ok(()));
        };
        let step = Step { checksum, ..Step::among(size, Call::Allreduce, alone(send)) };
        self.take_step(plan, step, self.folding(size, kernel, [send, receive]).of_all())
    }

    /// Starts such an all-reduce.
    #[inline(always)]
    pub fn start_allreduce_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: Contiguous,
        receive: Contiguous,
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (folding, state) = (self.folding(self.size(), kernel, [send, receive]), self.collectives());
        if let Some(board) = self.swapping_board(state, pace).filter(|_| send.len() <= LONGEST_OF_PAIR) {
            return self.start_swap(
                (pace, state, board),
                (Call::Allreduce, send.into()),
                folding.of_other(),
                folding.of_all(),
            );
        }
        let Some(plan) = self.flat_board_for(pace, Call::Allreduce, send.len()) else {
            return self.allreduce_as_pair(pace, [send, receive], kernel);
        };
        let step = Step::among(self.size(), Call::Allreduce, alone(send));
        self.step_at(pace, plan, step, folding.of_all())
    }

    /// Only the root has something to `receive`.
    #[inline(never)]
    pub(super) fn reduce_on_board(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: Contiguous,
        receive: Option<Contiguous>,
        kernel: Kernel,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let (plan, size) = (self.flat_board_for(pace, Call::Reduce, send.len())?, self.size());
        let Some(receive) = receive else {
            return self.post_only(pace, plan, Step::posting(Call::Reduce, root, alone(send), root..root + 1));
        };
        let step = Step::reading(Call::Reduce, root, 0..size, send.len());
        self.step_at(pace, plan, step, self.folding(size, kernel, [send, receive]).of_all())
    }

    /// An inclusive scan.
    #[inline(never)]
    pub(super) fn scan_on_board(
        self: &Arc<Self>,
        pace: Pace<'_>,
        [send, receive]: [Contiguous; 2],
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (rank, size, len) = (self.rank(), self.size(), send.len());
        let is_short =
            || is_one_step(Call::Scan, size, len, self.job().host.crowded) && !scan::is_long(len, size, false);
        let plan = self.board_for(pace, Call::Scan, len).filter(|_| is_short())?;
        let post = (rank + 1 < size).then(|| (alone(send), rank + 1..size));
        let step = Step { post, ..Step::reading(Call::Scan, 0, 0..rank + 1, len) };
        let folding = self.folding(rank + 1, kernel, [send, receive]);
        self.step_at(pace, plan, step, move |posted| {
            let [_, Some(fold)] = &posted.plan.prefixes else {
                unreachable!("a board that suits a scan has planned it")
            };
            folding.by(fold, posted)
        })
    }

    /// A leader that passes the data on takes the general path.
    #[inline(never)]
    pub(super) fn broadcast_on_board(
        self: &Arc<Self>,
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
    fn post_only(
        self: &Arc<Self>,
        pace: Pace<'_>,
        plan: &PlannedBoard,
        step: Step<'_>,
    ) -> Option<Result<OwnedRequest>> {
        self.step_at(pace, plan, step, |_| Ok(()))
    }

    /// Takes a step whose posts are only copied, into `places` that have `len` bytes for each.
    #[inline(always)]
    fn exchange_step(
        self: &Arc<Self>,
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
        self: &Arc<Self>,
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
        self: &Arc<Self>,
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
        self: &Arc<Self>,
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

    #[inline(never)]
    pub(super) fn alltoall_on_board(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: Contiguous,
        receive: Contiguous,
    ) -> Option<Result<OwnedRequest>> {
        let (plan, rank, len) =
            (self.board_for(pace, Call::Alltoall, receive.len())?, self.rank(), receive.len() / self.size());
        let own = Some(own_copy(self.block(send, len, rank)?, self.block(receive, len, rank)?)?);
        let step = Step { own, ..Step::among(self.size(), Call::Alltoall, around(send, rank, len)) };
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
