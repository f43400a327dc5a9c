//! The collectives of two ranks on a board that [swaps](super::board::Board::swaps), in fewer instructions than
//! [any step](super::fast_step) takes. With `None` nothing has happened.
//!
//! A barrier or a short all-reduce takes that board on every path. Any other exchange is only *offered* there, since the general
//! path sends a message. A rank that gets the other's message instead withdraws its post, and sends one too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope, Landing, OwnedRequest, wait};
use mpi_memory::Contiguous;

use super::Lifetime;
use super::algorithm::shared::fit;
use super::board::{Answer, Board, Call, Part, Turn};
use super::comm_team::{make_progress_in_turn, watch_long};
use super::fast_step::Posted;
use super::own_part::copy_own;
use super::pace::Pace;
use super::state::State;
use crate::communicator::Communicator;

/// A longer message is faster, since its reader begins before it is whole.
const LONGEST_OFFERED: usize = 4 << 10;
/// After an offer in vain, both ranks send messages until the number of their call is a multiple of this.
const OFFERS_AGAIN: u32 = 256;
/// A call that only starts looks so often for the other's post. That takes less time than a task does.
const LOOKS_OF_START: usize = 10;
/// Once that was in vain, it looks just once but in each turn of so many.
const LOOKS_AGAIN: u64 = 16;

#[inline(always)]
fn glance(comm: &Communicator, answer: Answer<'_>) -> bool {
    let has_come = {
        #[inline(always)]
        || answer.has_come()
    };
    has_come() || wait::glance(comm.job(), has_come)
}

impl Communicator {
    /// The board of a call, if it swaps. A crowded host has other ways.
    #[inline(always)]
    pub(super) fn swapping_board<'a>(&self, state: &'a State, pace: Pace<'a>) -> Option<&'a Board> {
        let board = &self.free_board_in(state, pace)?.board;
        (board.swaps() && !board.is_crowded()).then_some(board)
    }

    /// Posts some data, and has `read` take as much of the other rank's.
    #[inline(always)]
    pub(super) fn swap(
        &self,
        (state, board): (&State, &Board),
        (call, checksum): (Call, u32),
        data: Part<'_>,
        read: impl FnOnce(Part<'_>),
    ) -> Option<Result<()>> {
        let (turn, len) = (board.begin(call, 0)?.with_checksum(checksum), data.len());
        let answer = turn.swap(data, len);
        let tag = state.next_tag(Lifetime::Call);
        make_progress_in_turn(self, turn.number());
        if !glance(self, answer)
            && let Err(error) = self.await_swap(&turn, tag | call.signature(None), len)
        {
            return Some(Err(self.fail_turn(turn, error)));
        }
        read(answer.take());
        Some(Ok(()))
    }

    /// Waits for the other rank's post after a glance in vain, and fails unless that has `len` bytes for the same call.
    #[inline(never)]
    fn await_swap(&self, turn: &Turn<'_>, tag: i32, len: usize) -> Result<()> {
        let (posts, awaited) = (turn.posts(0), self.pattern_of_other(tag));
        watch_long(self, &|thorough| posts.absent(0..2, thorough), &|_| awaited)?;
        posts.require_total(0..2, len)
    }

    /// As [`swap`](Self::swap), for a call that only starts. Unless the other's post comes at once, a task has `read_later` take it.
    #[inline(always)]
    pub(super) fn start_swap(
        self: &Arc<Self>,
        (pace, state, board): (Pace<'_>, &State, &Board),
        (call, data): (Call, Part<'_>),
        read: impl FnOnce(Part<'_>),
        read_later: impl FnOnce(Posted<'_>) -> Result<()> + Send + 'static,
    ) -> Option<Result<OwnedRequest>> {
        let (tag, len) = (pace.peek_tag(state, call.signature(None))?, data.len());
        let turn = board.begin(call, 0)?;
        let (answer, number) = (turn.swap(data, len), turn.number());
        pace.count_call(state);
        let may_look = !state.is_other_late.load(Relaxed) || number.is_multiple_of(LOOKS_AGAIN);
        let look_again = |_| {
            std::hint::spin_loop();
            answer.has_come()
        };
        let has_come = answer.has_come() || (may_look && (0..LOOKS_OF_START).any(look_again));
        state.is_other_late.store(!has_come, Relaxed);
        if !has_come {
            return self.read_in_task(pace, turn, (0..2, call, tag), len, read_later);
        }
        read(answer.take());
        drop(turn);
        make_progress_in_turn(self, number);
        Some(Ok(OwnedRequest::COMPLETE))
    }

    /// Offers some data in a blocking call, makes the `own` copy, and has the other rank's data land.
    #[inline(always)]
    pub(super) fn offer_swap(
        &self,
        state: &State,
        call: Call,
        (data, own): (Contiguous, Option<[Contiguous; 2]>),
        landing: &impl Landing,
    ) -> Option<Result<()>> {
        (data.len().max(landing.buffer().len()) <= LONGEST_OFFERED).then_some(())?;
        let board = self.swapping_board(state, Pace::Wait)?;
        let period = state.next_number(Lifetime::Call) / OFFERS_AGAIN + 1;
        (state.vain_offers.load(Relaxed) != period).then_some(())?;
        let turn = board.begin(call, 0)?;
        let answer = turn.swap(data.into(), landing.buffer().len());
        copy_own(own);
        make_progress_in_turn(self, turn.number());
        let result = match glance(self, answer) {
            true => {
                answer.take().land(landing);
                Ok(())
            }
            false => {
                let Some(result) = self.await_offer(&turn, call, landing) else {
                    turn.withdraw();
                    state.vain_offers.store(period, Relaxed);
                    return None;
                };
                result
            }
        };
        Pace::Wait.count_call(state);
        if let Err(error) = result {
            return Some(Err(self.fail_turn(turn, error)));
        }
        Some(Ok(()))
    }

    /// The rest of that after a glance in vain. `None` if the other rank has sent a message, and so waits for one.
    #[inline(never)]
    fn await_offer(&self, turn: &Turn<'_>, call: Call, landing: &impl Landing) -> Option<Result<()>> {
        let (posts, other, room) = (turn.posts(0), 1 - self.rank(), landing.buffer().len());
        let awaited = self.pattern_of_other(self.collectives().peek_tag(Lifetime::Call) | call.signature(None));
        let has_message = || self.engine().peek_message(awaited).is_some();
        let come = watch_long(self, &|thorough| posts.absent(0..2, thorough).filter(|_| !has_message()), &|_| awaited);
        if come.is_ok() && has_message() {
            return None;
        }
        Some(come.and_then(|()| posts.total(other)).and_then(|len| {
            posts.part(other, len).slice(0, len.min(room)).land(landing);
            fit(0, len, room)
        }))
    }

    #[inline(always)]
    pub(super) fn pattern_of_other(&self, tag: i32) -> Envelope {
        Envelope::new(self.context(ContextOffset::Collective), 1 - self.rank() as i32, tag)
    }
}
