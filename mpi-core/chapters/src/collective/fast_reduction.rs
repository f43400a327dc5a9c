//! The barriers and reductions that take [one step](super::fast_step) on a board, for contiguous buffers. With `None` nothing
//! has happened.

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::{Contiguous, Kernel, Reducer};

use super::algorithm::scan;
use super::algorithm::shared::{LONGEST_OF_PAIR, Reduction, fold_posts, fold_posts_by, is_one_step, suits_function};
use super::board::{Call, Part, mismatch};
use super::fast_board::alone;
use super::fast_step::{Posted, Step};
use super::fast_swap::may_offer;
use super::fold::Fold;
use super::lazy_board::PlannedBoard;
use super::pace::Pace;
use crate::communicator::Communicator;

/// What one rank combines with the posts, and where the result goes.
#[derive(Clone, Copy)]
struct Folding {
    rank: usize,
    input: Part<'static>,
    output: Part<'static>,
}

impl Folding {
    /// The operands of two ranks in their order, from the other's post.
    #[inline(always)]
    fn beside(self, other: Part<'_>) -> [Part<'_>; 2] {
        if self.rank == 0 { [self.input, other] } else { [other, self.input] }
    }

    /// For the post of the other of two.
    #[inline(always)]
    fn of_other(self, kernel: Kernel) -> impl FnOnce(Part<'_>) {
        #[inline(always)]
        move |other: Part<'_>| {
            let [left, right] = self.beside(other);
            self.output.combine(kernel, left, right);
        }
    }

    /// For the posts of any number.
    #[inline(always)]
    fn of_posts(self, reduction: Reduction, kernel: Kernel) -> impl FnOnce(Posted<'_>) -> Result<()> {
        #[inline(always)]
        move |Posted { plan, turn, are_alike }: Posted<'_>| {
            let Self { rank, input, output } = self;
            match reduction.fold(plan, rank) {
                _ if !are_alike => return Err(mismatch()),
                Some(fold) if fold.operands() == 2 && rank < 2 => {
                    self.of_other(kernel)(turn.posts(0).part(1 - rank, input.len()));
                }
                Some(fold) => fold_posts(fold, turn, kernel, rank, [input, output]),
                None => {}
            }
            Ok(())
        }
    }
}

impl Communicator {
    /// Whether a call with a predefined operation takes one step on a board.
    #[inline(always)]
    fn takes_one_step(&self, plan: &PlannedBoard, pace: Pace<'_>, call: Call, len: usize) -> bool {
        let is_short = if call == Call::Scan { !scan::is_long(len, self.size(), false) } else { plan.tree.is_flat() };
        is_short
            && self.takes_board(plan, pace, call, len)
            && is_one_step(call, self.size(), len, plan.board.is_crowded())
    }

    #[inline(always)]
    fn folding(&self, input: Contiguous, output: impl Into<Option<Contiguous>>) -> Folding {
        Folding { rank: self.rank(), input: input.into(), output: output.into().map_or(Part::EMPTY, Part::from) }
    }

    #[inline(always)]
    fn reduction_step(&self, plan: &PlannedBoard, reduction: Reduction, input: Contiguous) -> Step<'static> {
        let ((call, root), readers) = (reduction.call(), reduction.readers(self.rank(), self.size()));
        let writers = 0..reduction.fold(plan, self.rank()).map_or(0, Fold::operands);
        let post = (!readers.is_empty()).then(|| (alone(input), readers));
        Step { post, ..Step::reading(call, root, writers, input.len()) }
    }

    /// `MPI_Barrier`.
    #[inline(always)]
    pub fn barrier_fast(&self) -> Option<Result<()>> {
        let state = self.collectives();
        match self.free_board_in(state, Pace::Wait) {
            Some(plan) if plan.swaps_fast() => self.swap((state, &plan.board), (Call::Barrier, 0), Part::EMPTY, |_| {}),
            plan => self.barrier_in_one_step(plan),
        }
    }

    #[inline(never)]
    fn barrier_in_one_step(&self, plan: Option<&PlannedBoard>) -> Option<Result<()>> {
        let Some(plan) = plan.filter(|plan| self.takes_one_step(plan, Pace::Wait, Call::Barrier, 0)) else {
            return self.is_alone().then_some(Ok(()));
        };
        self.take_step(
            plan,
            Step::among(self.size(), Call::Barrier, [Part::EMPTY; 2]),
            #[inline(always)]
            |posted| if posted.are_alike { Ok(()) } else { Err(mismatch()) },
        )
    }

    /// All-reduces a few values. The checksum is zero, or that of [`checksum`](Self::checksum).
    #[inline(always)]
    pub fn allreduce_fast(
        &self,
        send: Contiguous,
        receive: Contiguous,
        kernel: Kernel,
        checksum: u32,
    ) -> Option<Result<()>> {
        let state = self.collectives();
        let board = match self.free_board_in(state, Pace::Wait) {
            Some(plan) if plan.swaps_fast() && send.len() <= LONGEST_OF_PAIR => &plan.board,
            plan => return self.allreduce_in_one_step(plan, [send, receive], kernel, checksum),
        };
        let read = self.folding(send, receive).of_other(kernel);
        // A rank with far more data has sent a message. The answer to that tells of the mistake.
        let by_message = || self.allreduce_by_message(Pace::Wait, [send, receive], kernel).map(|done| done.map(drop));
        self.swap((state, board), (Call::Allreduce, checksum), send.into(), read).or_else(by_message)
    }

    #[inline(never)]
    fn allreduce_in_one_step(
        &self,
        plan: Option<&PlannedBoard>,
        [send, receive]: [Contiguous; 2],
        kernel: Kernel,
        checksum: u32,
    ) -> Option<Result<()>> {
        let Some(plan) = plan.filter(|plan| self.takes_one_step(plan, Pace::Wait, Call::Allreduce, send.len())) else {
            if !self.is_alone() {
                let done = (checksum == 0).then(|| self.allreduce_as_pair(Pace::Wait, [send, receive], kernel))??;
                return Some(done.map(drop));
            }
            if send.address() != receive.address() {
                send.copy_to(receive);
            }
            return Some(Ok(()));
        };
        let step = Step { checksum, ..Step::among(self.size(), Call::Allreduce, alone(send)) };
        self.take_step(plan, step, self.folding(send, receive).of_posts(Reduction::ForAll, kernel))
    }

    /// Starts such an all-reduce.
    #[inline(always)]
    pub fn start_allreduce_fast(
        &self,
        pace: Pace<'_>,
        send: Contiguous,
        receive: Contiguous,
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (folding, state) = (self.folding(send, receive), self.collectives());
        let read = folding.of_posts(Reduction::ForAll, kernel);
        match self.free_board_in(state, pace) {
            Some(plan) if plan.swaps_fast() && send.len() <= LONGEST_OF_PAIR => {
                let post = (Call::Allreduce, send.into());
                self.start_swap((pace, state, &plan.board), post, folding.of_other(kernel), read)
            }
            Some(plan) if self.takes_one_step(plan, pace, Call::Allreduce, send.len()) => {
                self.step_at(pace, plan, Step::among(self.size(), Call::Allreduce, alone(send)), read)
            }
            _ => self.allreduce_as_pair(pace, [send, receive], kernel),
        }
    }

    /// A reduce or a scan. A rank that gets no result need have no `output`.
    #[inline(never)]
    pub(super) fn reduce_on_board(
        &self,
        pace: Pace<'_>,
        reduction: Reduction,
        (input, output): (Contiguous, Option<Contiguous>),
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let plan =
            self.free_board(pace).filter(|plan| self.takes_one_step(plan, pace, reduction.call().0, input.len()))?;
        let step = self.reduction_step(plan, reduction, input);
        self.step_at(pace, plan, step, self.folding(input, output).of_posts(reduction, kernel))
    }

    /// Any blocking reduction by a user's function.
    pub(super) fn reduce_by_function_fast(
        &self,
        reduction: Reduction,
        reducer: &Reducer,
        input: Contiguous,
        output: Option<Contiguous>,
    ) -> Option<Result<()>> {
        let ((call, _), folding) = (reduction.call(), self.folding(input, output));
        let (plan, Folding { rank, output, .. }) = (self.board_for(Pace::Wait, call, input.len())?, folding);
        if plan.swaps_fast() && may_offer(self.collectives()) {
            let (fold, mut folded) = (&plan.tree.top().fold, Ok(()));
            let read = |other: Part<'_>| {
                folded = fold.apply_function(reducer, folding.beside(other).into_iter(), plan.board.spare(), output);
            };
            return self
                .swap((self.collectives(), &plan.board), (call, 0), folding.input, read)
                .map(|done| done.and(folded));
        }
        suits_function(call, self.size(), input.len()).then_some(())?;
        self.take_step(plan, self.reduction_step(plan, reduction, input), |posted| match reduction.fold(plan, rank) {
            _ if !posted.are_alike => Err(mismatch()),
            Some(fold) => fold_posts_by(fold, posted.turn, reducer, rank, [folding.input, output]),
            None => Ok(()),
        })
    }
}
