//! The collectives that take one step on a board, for contiguous buffers and in few instructions. It is the step that the
//! general path takes, so each rank may come either way. With `None` nothing has happened.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Error, Result};
use mpi_engine::{ContextOffset, Envelope, OwnedRequest, task, wait};
use mpi_fabric::transport::shm::Gauge;
use mpi_memory::{Basic, Builtin, Contiguous, Kernel};

use super::Lifetime;
use super::algorithm::shared::{Contents, fold_posts, is_one_step, read_step, suits};
use super::board::{Call, LINE, Part, Posts, SLOT, Span, Turn, mismatch};
use super::comm_team::{CommTeam, make_progress_in_turn, note_failure, watch_in_call, watch_long};
use super::fast_pair::{copy_unless_in_place, own_copy};
use super::fold::Fold;
use super::lazy_board::PlannedBoard;
use super::state::State;
use super::team::Team;
use crate::communicator::Communicator;

/// Up to this many bytes of all posts are asked for with each look. A writer of more would lose its lines as it writes.
const FETCHED_AHEAD: usize = 16 * LINE;

/// What a rank does in the step.
struct Step<'a> {
    call: Call,
    root: usize,
    checksum: u32,
    /// The two parts that it posts one after the other, and their readers.
    post: Option<([Part<'a>; 2], Range<usize>)>,
    /// The ranks whose posts it waits for.
    writers: Range<usize>,
    /// The length that it expects of those.
    len: usize,
}

impl<'a> Step<'a> {
    /// That of a call with no root, in which all read all.
    #[inline(always)]
    fn among(size: usize, call: Call, parts: [Part<'a>; 2]) -> Self {
        let len = parts[0].len() + parts[1].len();
        Self { call, root: 0, checksum: 0, post: Some((parts, 0..size)), writers: 0..size, len }
    }

    #[inline(always)]
    fn posting(call: Call, root: usize, parts: [Part<'a>; 2], readers: Range<usize>) -> Self {
        Self { call, root, checksum: 0, post: Some((parts, readers)), writers: 0..0, len: 0 }
    }

    #[inline(always)]
    fn reading(call: Call, root: usize, writers: Range<usize>, len: usize) -> Self {
        Self { call, root, checksum: 0, post: None, writers, len }
    }
}

#[inline(always)]
fn alone(data: Contiguous) -> [Part<'static>; 2] {
    [data.into(), Part::EMPTY]
}

/// The blocks for the ranks after this one, and then those for the ranks before it.
#[inline(always)]
fn around(blocks: Contiguous, rank: usize, len: usize) -> [Part<'static>; 2] {
    [Part::from(blocks).rest((rank + 1) * len), Part::from(blocks).slice(0, rank * len)]
}

#[inline(always)]
fn post(turn: &Turn<'_>, rank: usize, [first, second]: [Part<'_>; 2], readers: Span) {
    let slot = turn.posts(0).part(rank, first.len() + second.len());
    first.copy_to(slot);
    if second.len() > 0 {
        second.copy_to(slot.rest(first.len()));
    }
    turn.publish(0, [slot.len(); 2], readers);
}

impl Communicator {
    /// The board, if a call takes it. `len` is as for [`suits`].
    #[inline(always)]
    fn board_for(&self, call: Call, len: usize) -> Option<&PlannedBoard> {
        let plan = self.annexes.find::<State>()?.whole_board()?;
        (self.engine().is_gate_open() && self.condition().is_sound() && suits(call, self.size(), len)).then_some(plan)
    }

    /// The same for a reduction in one step.
    #[inline(always)]
    fn flat_board_for(&self, call: Call, len: usize) -> Option<&PlannedBoard> {
        self.board_for(call, len).filter(|plan| plan.tree.is_flat() && is_one_step(self.size(), len))
    }

    /// Takes the step. It makes its `own` copy while the posts are on their way, and then has `read` take them. That
    /// hears whether all are for this call, and have the length that it expects.
    #[inline(always)]
    fn step_fast<'a>(
        &self,
        plan: &'a PlannedBoard,
        Step { call, root, checksum, post: parts, writers, len }: Step<'_>,
        own: Option<[Contiguous; 2]>,
        read: impl FnOnce(&Turn<'a>, bool) -> Result<()>,
    ) -> Option<Result<()>> {
        // A long post may be faster past the cache, which the general path finds out.
        let is_long = |[first, second]: &[Part<'_>; 2]| first.len() + second.len() >= Gauge::WORTH_A_TRIAL;
        if len > SLOT || parts.as_ref().is_some_and(|(parts, _)| is_long(parts)) {
            return None;
        }
        let (rank, turn) = (self.rank(), plan.board.begin(call, root)?.with_checksum(checksum));
        let tag = self.next_tag(Lifetime::Call) | call.signature(call.has_root().then_some(root));
        let awaited = move |rank: usize| Envelope::new(self.context(ContextOffset::Collective), rank as i32, tag);
        if let Some((parts, readers)) = parts {
            if turn.lagging(0, false).is_some()
                && let Err(error) = watch_in_call(self, |thorough| turn.lagging(0, thorough), awaited)
            {
                return Some(Err(self.fail_turn(turn, error)));
            }
            post(&turn, rank, parts, readers.into());
        }
        own.into_iter().for_each(|[from, to]| from.copy_to(to));
        make_progress_in_turn(self, turn.number());
        let (posts, hears_all) = (turn.posts(0), writers.len() == self.size());
        let fetches_ahead = len > Posts::LONGEST_IN_HEAD && len * writers.len().max(2) <= FETCHED_AHEAD;
        let mut are_alike = wait::glance(
            #[inline(always)]
            || {
                if fetches_ahead {
                    writers.clone().filter(|&it| it != rank).for_each(|writer| posts.part(writer, len).prefetch());
                }
                posts.have_total(writers.clone(), len)
            },
        );
        if !are_alike {
            let all = writers.clone();
            if let Err(error) = watch_long(self, &move || posts.absent(all.clone(), true), &awaited) {
                return Some(Err(self.fail_turn(turn, error)));
            }
            are_alike = posts.have_total(writers, len);
        }
        if let Err(error) = read(&turn, are_alike) {
            return Some(Err(self.fail_turn(turn, error)));
        }
        if hears_all {
            turn.note_all_at(0);
        }
        Some(Ok(()))
    }

    #[cold]
    fn fail_turn(&self, turn: Turn<'_>, error: Error) -> Error {
        note_failure(self, &error);
        turn.fail(error)
    }

    /// Combines the posts of the first ranks, once they have come.
    #[inline(always)]
    fn fold_step(
        &self,
        (turn, are_alike): (&Turn<'_>, bool),
        (fold, operands): (&Fold, usize),
        kernel: Kernel,
        [input, output]: [Part<'_>; 2],
    ) -> Result<()> {
        let (rank, posts) = (self.rank(), turn.posts(0));
        match (operands, rank) {
            _ if !are_alike => return Err(mismatch()),
            (2, 0) => output.combine(kernel, input, posts.part(1, input.len())),
            (2, 1) => output.combine(kernel, posts.part(0, input.len()), input),
            _ => fold_posts(fold, turn, kernel, rank, [input, output]),
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn barrier_fast(&self) -> Option<Result<()>> {
        let size = self.size();
        let Some(plan) = self.flat_board_for(Call::Barrier, 0) else { return self.is_alone().then_some(Ok(())) };
        let step = Step::among(size, Call::Barrier, [Part::EMPTY; 2]);
        self.step_fast(
            plan,
            step,
            None,
            #[inline(always)]
            |_, are_alike| if are_alike { Ok(()) } else { Err(mismatch()) },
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
        let (kernel, size) = (Kernel::find(operation, basic)?, self.size());
        let Some(plan) = self.flat_board_for(Call::Allreduce, send.len()) else {
            let is_apart = send.address() != receive.address();
            return self.is_alone().then(|| {
                if is_apart {
                    send.copy_to(receive);
                }
                Ok(())
            });
        };
        self.step_fast(
            plan,
            Step { checksum, ..Step::among(size, Call::Allreduce, alone(send)) },
            None,
            #[inline(always)]
            |turn, are_alike| {
                self.fold_step((turn, are_alike), (&plan.tree.top().fold, size), kernel, [send.into(), receive.into()])
            },
        )
    }

    /// Only the root has something to `receive`.
    #[inline(never)]
    pub(super) fn reduce_on_board(
        &self,
        send: Contiguous,
        receive: Option<Contiguous>,
        kernel: Kernel,
        root: usize,
    ) -> Option<Result<()>> {
        let (plan, size) = (self.flat_board_for(Call::Reduce, send.len())?, self.size());
        let step = match receive {
            Some(_) => Step::reading(Call::Reduce, root, 0..size, send.len()),
            None => Step::posting(Call::Reduce, root, alone(send), root..root + 1),
        };
        self.step_fast(plan, step, None, |turn, are_alike| {
            let Some(receive) = receive else { return Ok(()) };
            self.fold_step((turn, are_alike), (&plan.tree.top().fold, size), kernel, [send.into(), receive.into()])
        })
    }

    /// An inclusive scan.
    #[inline(never)]
    pub(super) fn scan_on_board(&self, [send, receive]: [Contiguous; 2], kernel: Kernel) -> Option<Result<()>> {
        let (rank, size, len) = (self.rank(), self.size(), send.len());
        let plan = self.board_for(Call::Scan, len).filter(|_| is_one_step(size, len))?;
        let (fold, post) = (plan.prefixes[1].as_ref()?, (rank + 1 < size).then(|| (alone(send), rank + 1..size)));
        let step = Step { post, ..Step::reading(Call::Scan, 0, 0..rank + 1, len) };
        self.step_fast(plan, step, None, |turn, are_alike| {
            self.fold_step((turn, are_alike), (fold, rank + 1), kernel, [send.into(), receive.into()])
        })
    }

    /// A leader that passes the data on takes the general path.
    #[inline(never)]
    pub(super) fn broadcast_on_board(&self, data: Contiguous, root: usize) -> Option<Result<()>> {
        let (plan, len) = (self.board_for(Call::Broadcast, data.len())?, data.len());
        let (source, followers) = plan.tree.relay(self.rank(), root);
        let step = match self.rank() == root {
            true => Step::posting(Call::Broadcast, root, alone(data), 0..self.size()),
            false if followers.is_some() => return None,
            false => Step::reading(Call::Broadcast, root, source..source + 1, len),
        };
        self.exchange_step(plan, step, Contents::Whole, None, (len, |_| data.into()))
    }

    /// Takes a step whose posts are only copied, into `places` of `len` bytes.
    #[inline(always)]
    fn exchange_step(
        &self,
        plan: &PlannedBoard,
        step: Step<'_>,
        contents: Contents,
        own: Option<[Contiguous; 2]>,
        places: (usize, impl Fn(usize) -> Part<'static>),
    ) -> Option<Result<()>> {
        let (writers, team) = (step.writers.clone(), [self.rank(), self.size()]);
        self.step_fast(plan, step, own, |turn, are_alike| {
            read_step((turn.posts(0), are_alike), team, contents, writers, places)
        })
    }

    /// Only the root has `blocks`.
    #[inline(never)]
    pub(super) fn gather_on_board(
        &self,
        send: Contiguous,
        blocks: Option<Contiguous>,
        root: usize,
    ) -> Option<Result<()>> {
        let (plan, len) = (self.board_for(Call::Gather, 0)?, send.len());
        let Some(blocks) = blocks else {
            let step = Step::posting(Call::Gather, root, alone(send), root..root + 1);
            return self.step_fast(plan, step, None, |_, _| Ok(()));
        };
        let place = self.places(blocks, len)?;
        let (step, own) =
            (Step::reading(Call::Gather, root, 0..self.size(), len), own_copy(send, place(root).bytes())?);
        self.exchange_step(plan, step, Contents::Whole, Some(own), (len, place))
    }

    /// Only the root has `blocks`.
    #[inline(never)]
    pub(super) fn scatter_on_board(
        &self,
        blocks: Option<Contiguous>,
        receive: Contiguous,
        root: usize,
    ) -> Option<Result<()>> {
        let (plan, size, len) = (self.board_for(Call::Scatter, 0)?, self.size(), receive.len());
        let Some(blocks) = blocks else {
            let step = Step::reading(Call::Scatter, root, root..root + 1, (size - 1) * len);
            return self.exchange_step(plan, step, Contents::EqualBlocks, None, (len, |_| receive.into()));
        };
        let own = own_copy(self.places(blocks, len)?(root).bytes(), receive)?;
        self.step_fast(
            plan,
            Step::posting(Call::Scatter, root, around(blocks, root, len), 0..size),
            Some(own),
            |_, _| Ok(()),
        )
    }

    /// With nothing to `send`, this rank's block is in place.
    #[inline(never)]
    pub(super) fn allgather_on_board(&self, send: Option<Contiguous>, blocks: Contiguous) -> Option<Result<()>> {
        let len = send.map_or_else(|| blocks.len() / self.size(), Contiguous::len);
        let (plan, place) = (self.board_for(Call::Allgather, len)?, self.places(blocks, len)?);
        let own = place(self.rank()).bytes();
        let step = Step::among(self.size(), Call::Allgather, alone(send.unwrap_or(own)));
        self.exchange_step(plan, step, Contents::Whole, copy_unless_in_place(send, own)?, (len, place))
    }

    #[inline(never)]
    pub(super) fn alltoall_on_board(&self, send: Contiguous, receive: Contiguous) -> Option<Result<()>> {
        let (plan, rank, len) =
            (self.board_for(Call::Alltoall, receive.len())?, self.rank(), receive.len() / self.size());
        let place = self.places(receive, len)?;
        let own = own_copy(self.places(send, len)?(rank).bytes(), place(rank).bytes())?;
        let step = Step::among(self.size(), Call::Alltoall, around(send, rank, len));
        self.exchange_step(plan, step, Contents::EqualBlocks, Some(own), (len, place))
    }

    /// The block of each rank, if all have `len` bytes.
    #[inline(always)]
    fn places(&self, blocks: Contiguous, len: usize) -> Option<impl Fn(usize) -> Part<'static>> {
        (blocks.len() == self.size() * len).then_some(move |rank: usize| Part::from(blocks).slice(rank * len, len))
    }

    /// Starts a short all-reduce, if no earlier one has the board. It posts first, and needs a task only if another rank
    /// has yet to.
    #[inline(always)]
    pub fn start_allreduce_fast(
        self: &Arc<Self>,
        send: Contiguous,
        receive: Contiguous,
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (size, len, state) = (self.size(), send.len(), self.annexes.find::<State>()?);
        let number = state.begun[Lifetime::Once as usize].load(Relaxed);
        let boards = state.whole_boards().filter(|boards| boards.queue.is_empty() && state.cohorts.admits(number))?;
        let is_fit = self.condition().is_sound() && is_one_step(size, len) && suits(Call::Allreduce, size, len);
        let plan = boards.nonblocking.get().filter(|plan| is_fit && plan.tree.is_flat())?;
        let turn = plan.board.begin_if_free(Call::Allreduce)?;
        post(&turn, self.rank(), alone(send), (0..size).into());
        let tag = self.next_tag(Lifetime::Once) | Call::Allreduce.signature(None);
        if turn.posts(0).have_total(0..size, len) {
            let result = self.conclude_allreduce(plan, (turn, true), kernel, [send.into(), receive.into()]);
            make_progress_in_turn(self, number.into());
            return Some(result.map(|()| OwnedRequest::COMPLETE));
        }
        let (comm, turn, parts) = (self.clone(), turn.suspend(), [send, receive].map(Part::from));
        Some(task::spawn_with(self.engine(), |request| {
            let ticket = boards.queue.join(request);
            async move {
                let found = comm.collectives().whole_boards().and_then(|it| Some((&it.queue, it.nonblocking.get()?)));
                let Some((queue, plan)) = found else { unreachable!("a communicator keeps its boards") };
                let turn = plan.board.resume(turn);
                let posted = match CommTeam::within(&comm, tag) {
                    Ok(team) => {
                        let posted = team.watch(|thorough| turn.posts(0).absent(0..size, thorough)).await;
                        posted.inspect_err(|error| team.fail(error.clone()))
                    }
                    Err(error) => Err(error),
                };
                let result = match posted {
                    Ok(()) => {
                        let are_alike = turn.posts(0).have_total(0..size, len);
                        comm.conclude_allreduce(plan, (turn, are_alike), kernel, parts)
                    }
                    Err(error) => Err(turn.fail(error)),
                };
                queue.leave(ticket);
                comm.ending(result)
            }
        }))
    }

    #[inline(always)]
    fn conclude_allreduce(
        &self,
        plan: &PlannedBoard,
        (turn, are_alike): (Turn<'_>, bool),
        kernel: Kernel,
        parts: [Part<'_>; 2],
    ) -> Result<()> {
        self.fold_step((&turn, are_alike), (&plan.tree.top().fold, self.size()), kernel, parts)
            .map(|()| turn.note_all_at(0))
    }
}
