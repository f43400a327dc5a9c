//! One step on a board, in few instructions, for a call that waits and for one that only starts. It is the step that the
//! general path takes, so each rank may come either way. With `None` nothing has happened.

use std::ops::Range;
use std::sync::Arc;

use mpi_base::{Error, Result};
use mpi_engine::{ContextOffset, Envelope, OwnedRequest, task, wait};
use mpi_fabric::transport::shm::Gauge;
use mpi_memory::{Buffer, Contiguous};

use super::Lifetime;
use super::algorithm::shared::is_diverted_in_crowd;
use super::board::{Call, LINE, Part, Posts, SLOT, Turn};
use super::comm_team::{CommTeam, make_progress_in_turn, note_failure, watch_in_call, watch_long};
use super::lazy_board::PlannedBoard;
use super::own_part::make_own_copy;
use super::pace::{Pace, Venue};
use super::queue::{Queue, Ticket};
use super::state::State;
use super::team::Team;
use crate::communicator::Communicator;

/// A post of up to this many bytes is asked for with each look. A writer of more would lose its lines as it writes.
const LONGEST_FETCHED_AHEAD: usize = 6 * LINE;
/// The same for all posts together. A core cannot wait for more at a time.
const FETCHED_AHEAD: usize = 16 * LINE;

/// What a rank does in the step.
pub(super) struct Step<'a> {
    pub call: Call,
    pub root: usize,
    pub checksum: u32,
    /// The two parts that it posts one after the other, and their readers.
    pub post: Option<([Part<'a>; 2], Range<usize>)>,
    /// A copy that it makes while the posts are on their way.
    pub own: Option<[Contiguous; 2]>,
    /// The ranks whose posts it waits for.
    pub writers: Range<usize>,
    /// The length that it expects of those.
    pub len: usize,
}

/// The posts of a step, once they have come.
#[derive(Clone, Copy)]
pub(super) struct Posted<'a> {
    pub plan: &'a PlannedBoard,
    pub turn: &'a Turn<'a>,
    /// Whether all are for this call, and have the length that it expects.
    pub are_alike: bool,
}

impl<'a> Step<'a> {
    /// That of a call with no root, in which all read all.
    #[inline(always)]
    pub fn among(size: usize, call: Call, parts: [Part<'a>; 2]) -> Self {
        Self { post: Some((parts, 0..size)), ..Self::reading(call, 0, 0..size, parts[0].len() + parts[1].len()) }
    }

    #[inline(always)]
    pub fn posting(call: Call, root: usize, parts: [Part<'a>; 2], readers: Range<usize>) -> Self {
        Self { post: Some((parts, readers)), ..Self::reading(call, root, 0..0, 0) }
    }

    #[inline(always)]
    pub fn reading(call: Call, root: usize, writers: Range<usize>, len: usize) -> Self {
        Self { call, root, checksum: 0, post: None, own: None, writers, len }
    }

    /// A long post may be faster past the cache, which the general path finds out.
    #[inline(always)]
    fn is_short(&self) -> bool {
        self.len <= SLOT && self.posted_len().is_none_or(|len| len < Gauge::WORTH_A_TRIAL)
    }

    #[inline(always)]
    fn posted_len(&self) -> Option<usize> {
        self.post.as_ref().map(|([first, second], _)| first.len() + second.len())
    }

    #[inline(always)]
    fn signature(&self) -> i32 {
        self.call.signature(self.call.has_root().then_some(self.root))
    }

    /// Posts into a slot that is free, and makes the own copy.
    #[inline(always)]
    fn write(&self, turn: &Turn<'_>, rank: usize) {
        if let Some(([first, second], readers)) = &self.post {
            let slot = turn.posts(0).part(rank, first.len() + second.len());
            first.copy_to(slot);
            if second.len() > 0 {
                second.copy_to(slot.rest(first.len()));
            }
            turn.publish(0, [slot.len(); 2], readers.clone().into());
        }
        make_own_copy(self.own);
    }
}

/// Asks for the posts of some writers, if those have `len` bytes and so would cross only after their stamps.
#[inline(always)]
fn fetch_ahead(posts: Posts<'_>, rank: usize, writers: Range<usize>, len: usize) {
    if (Posts::LONGEST_BESIDE_STAMP + 1..=LONGEST_FETCHED_AHEAD).contains(&len) && len * writers.len() <= FETCHED_AHEAD
    {
        writers.filter(|&it| it != rank).for_each(|writer| posts.part(writer, len).prefetch());
    }
}

/// A task's right to its board.
enum Seat {
    InQueue(Ticket),
    Own(Arc<Venue>),
}

impl Seat {
    #[inline(always)]
    fn find<'a>(&'a self, comm: &'a Communicator) -> Option<(&'a Queue, &'a PlannedBoard)> {
        let boards = comm.collectives().whole_boards()?;
        let board = if let Self::Own(venue) = self { venue.board.as_ref()? } else { &boards.nonblocking };
        Some((&boards.queue, board.get()?))
    }
}

impl Communicator {
    /// The board that a call may take a step on now. Non-blocking ones take theirs in the order of their starts.
    #[inline(always)]
    pub(super) fn free_board<'a>(&'a self, pace: Pace<'a>) -> Option<&'a PlannedBoard> {
        self.free_board_in(self.annexes.find()?, pace)
    }

    /// The same, for a caller that has found the state already.
    #[inline(always)]
    pub(super) fn free_board_in<'a>(&self, state: &'a State, pace: Pace<'a>) -> Option<&'a PlannedBoard> {
        let plan = match pace {
            Pace::Wait => state.whole_board().filter(|_| self.engine().is_gate_open()),
            Pace::Start(_) => state.whole_boards().filter(|boards| boards.queue.is_empty())?.nonblocking.get(),
            Pace::Restart(venue) => state.whole_boards().and(venue.board.as_ref())?.get(),
        };
        plan.filter(|_| self.condition().is_sound())
    }

    /// Takes the step or starts it, and has `read` take the posts.
    #[inline(always)]
    pub(super) fn step_at(
        &self,
        pace: Pace<'_>,
        plan: &PlannedBoard,
        step: Step<'_>,
        read: impl FnOnce(Posted<'_>) -> Result<()> + Send + 'static,
    ) -> Option<Result<OwnedRequest>> {
        match pace {
            Pace::Wait => self.take_step(plan, step, read).map(|done| done.map(|()| OwnedRequest::COMPLETE)),
            Pace::Start(_) | Pace::Restart(_) => self.start_step(pace, plan, step, read),
        }
    }

    #[inline(always)]
    pub(super) fn take_step(
        &self,
        plan: &PlannedBoard,
        step: Step<'_>,
        read: impl FnOnce(Posted<'_>) -> Result<()>,
    ) -> Option<Result<()>> {
        if !step.is_short() {
            return None;
        }
        let (rank, turn) = (self.rank(), plan.board.begin(step.call, step.root)?.with_checksum(step.checksum));
        let tag = self.next_tag(Lifetime::Call) | step.signature();
        let awaited = move |rank: usize| Envelope::new(self.context(ContextOffset::Collective), rank as i32, tag);
        if let Some(len) = step.posted_len()
            && turn.lagging(0, len, false).is_some()
            && let Err(error) = watch_in_call(self, |thorough| turn.lagging(0, len, thorough), awaited)
        {
            return Some(Err(self.fail_turn(turn, error)));
        }
        step.write(&turn, rank);
        make_progress_in_turn(self, turn.number());
        let (posts, Step { call, writers, len, .. }) = (turn.posts(0), step);
        let mut are_alike = wait::glance(
            self.job(),
            #[inline(always)]
            || {
                fetch_ahead(posts, rank, writers.clone(), len);
                posts.have_total(writers.clone(), len)
            },
        );
        if !are_alike {
            let all = writers.clone();
            if let Err(error) = watch_long(self, &move |thorough| posts.absent(all.clone(), thorough), &awaited) {
                return Some(Err(self.fail_turn(turn, error)));
            }
            are_alike = posts.have_total(writers.clone(), len);
        }
        Some(self.conclude(plan, (turn, are_alike), (writers, call, tag), read))
    }

    /// It posts first, and needs a task only if a writer has yet to.
    #[inline(always)]
    fn start_step(
        &self,
        pace: Pace<'_>,
        plan: &PlannedBoard,
        step: Step<'_>,
        read: impl FnOnce(Posted<'_>) -> Result<()> + Send + 'static,
    ) -> Option<Result<OwnedRequest>> {
        if !step.is_short() || step.posted_len().is_some_and(|len| !plan.board.has_free_slot(len)) {
            return None;
        }
        let state = self.collectives();
        let tag = pace.peek_tag(state, step.signature())?;
        let turn = plan.board.begin(step.call, step.root)?;
        step.write(&turn, self.rank());
        pace.count_call(state);
        let (number, Step { call, writers, len, .. }) = (turn.number(), step);
        if turn.posts(0).have_total(writers.clone(), len) {
            let result = self.conclude(plan, (turn, true), (writers, call, tag), read);
            make_progress_in_turn(self, number);
            return Some(result.map(|()| OwnedRequest::COMPLETE));
        }
        self.read_in_task(pace, turn, (writers, call, tag), len, read)
    }

    /// Has a task wait for the posts of some writers, which have `len` bytes, and end the turn.
    #[inline(never)]
    pub(super) fn read_in_task(
        &self,
        pace: Pace<'_>,
        turn: Turn<'_>,
        (writers, call, tag): (Range<usize>, Call, i32),
        len: usize,
        read: impl FnOnce(Posted<'_>) -> Result<()> + Send + 'static,
    ) -> Option<Result<OwnedRequest>> {
        let comm = match pace {
            Pace::Start(comm) => comm.clone(),
            Pace::Restart(venue) => venue.comm.clone(),
            Pace::Wait => unreachable!("a call that waits has no task"),
        };
        let (queue, turn) = (&self.collectives().whole_boards()?.queue, turn.suspend());
        Some(task::spawn_with(self.engine(), |request| {
            let seat = match pace {
                Pace::Restart(venue) => Seat::Own(venue.clone()),
                _ => Seat::InQueue(queue.join(request)),
            };
            async move {
                let Some((queue, plan)) = seat.find(&comm) else {
                    unreachable!("a board is kept once it is agreed on")
                };
                let turn = plan.board.resume(turn);
                let posted = match CommTeam::within(&comm, tag) {
                    Ok(team) => {
                        let look = |thorough| {
                            fetch_ahead(turn.posts(0), team.rank(), writers.clone(), len);
                            turn.posts(0).absent(writers.clone(), thorough)
                        };
                        team.watch(look).await
                    }
                    Err(error) => Err(error),
                };
                let result = match posted {
                    Ok(()) => {
                        let are_alike = turn.posts(0).have_total(writers.clone(), len);
                        comm.conclude(plan, (turn, are_alike), (writers, call, tag), read)
                    }
                    Err(error) => Err(comm.fail_turn(turn, error)),
                };
                if let Seat::InQueue(ticket) = seat {
                    queue.leave(ticket);
                }
                comm.ending(result)
            }
        }))
    }

    #[inline(always)]
    fn conclude(
        &self,
        plan: &PlannedBoard,
        (turn, are_alike): (Turn<'_>, bool),
        (writers, call, tag): (Range<usize>, Call, i32),
        read: impl FnOnce(Posted<'_>) -> Result<()>,
    ) -> Result<()> {
        if let Err(error) = read(Posted { plan, turn: &turn, are_alike }) {
            self.discard_diverted(turn.posts(0), writers, call, tag);
            return Err(self.fail_turn(turn, error));
        }
        if writers.len() == self.size() {
            turn.note_all_at(0);
        } else if writers.len() == 1 {
            turn.note_present(writers.start);
        }
        Ok(())
    }

    /// A writer with far more than this rank has room for may have sent that as a message, and waits until it is received.
    #[cold]
    fn discard_diverted(&self, posts: Posts<'_>, writers: Range<usize>, call: Call, tag: i32) {
        for writer in writers.filter(|&it| it != self.rank() && self.job().host.crowded) {
            if posts.total(writer).is_ok_and(|total| is_diverted_in_crowd(call, total)) {
                let pattern = Envelope::new(self.context(ContextOffset::Collective), writer as i32, tag);
                // A receive with no buffer goes on when it is dropped, and the call has its error already.
                _ = self.engine().receive(pattern, Buffer::EMPTY.into());
            }
        }
    }

    #[cold]
    pub(super) fn fail_turn(&self, turn: Turn<'_>, error: Error) -> Error {
        note_failure(self, &error);
        turn.fail(error)
    }
}
