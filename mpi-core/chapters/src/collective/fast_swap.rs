//! The collectives of two ranks on a board that [swaps](super::board::Board::swaps), in fewer instructions than
//! [any step](super::fast_step) takes. With `None` nothing has happened that the other ways would not do again.
//!
//! A barrier or a short all-reduce by a predefined operation takes that board on every path. Any other exchange is only *offered* there, since the general
//! path sends a message. A rank that gets the other's message instead withdraws its post, and sends one too.

use std::sync::atomic::Ordering::Relaxed;

use mpi_base::{Result, error};
use mpi_engine::{ContextOffset, Envelope, Landing, OwnedRequest, wait};
use mpi_memory::Contiguous;

use super::Lifetime;
use super::algorithm::shared::fit;
use super::board::{Answer, Board, Call, Part, Turn, mismatch};
use super::comm_team::{make_progress_in_turn, watch_long};
use super::fast_step::Posted;
use super::own_part::make_own_copy;
use super::pace::Pace;
use super::signature::KINDS;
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
    if answer.is_looked_for_too_soon() {
        std::hint::spin_loop();
    }
    has_come() || wait::glance(comm.job(), has_come)
}

/// The number of the run of calls that the next is in, from one on.
#[inline(always)]
fn period_of_offers(state: &State) -> u32 {
    state.next_number(Lifetime::Call) / OFFERS_AGAIN + 1
}

/// Whether no offer has been in vain in that.
#[inline(always)]
pub(super) fn may_offer(state: &State) -> bool {
    state.vain_offers.load(Relaxed) != period_of_offers(state)
}

impl Communicator {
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
        make_progress_in_turn(self, turn.number());
        let turn = match glance(self, answer) {
            true => turn,
            false => {
                match self.await_other(turn, call, |other| if other.len() == len { Ok(()) } else { Err(mismatch()) })? {
                    Ok(turn) => turn,
                    Err(error) => return Some(Err(error)),
                }
            }
        };
        Pace::Wait.count_call(state);
        read(answer.take());
        drop(turn);
        Some(Ok(()))
    }

    /// Waits for the other rank's post after a glance in vain, and has `take` judge it. An error ends the call. With `None`
    /// the other has sent a message instead, and so waits for one; this rank's post has been withdrawn.
    #[inline(never)]
    fn await_other<'a>(
        &self,
        turn: Turn<'a>,
        call: Call,
        take: impl FnOnce(Part<'_>) -> Result<()>,
    ) -> Option<Result<Turn<'a>>> {
        let (posts, other, state) = (turn.posts(0), 1 - self.rank(), self.collectives());
        let awaited = self.pattern_of_other(state.peek_tag(Lifetime::Call) | call.signature(None));
        let has_message = || self.engine().peek_message(awaited).is_some();
        let come = watch_long(self, &|thorough| posts.absent(0..2, thorough).filter(|_| !has_message()), &|_| awaited);
        if come.is_ok() && has_message() {
            turn.withdraw();
            state.vain_offers.store(period_of_offers(state), Relaxed);
            return None;
        }
        let length = || match posts.other_call(other).and_then(|number| KINDS.get(number)) {
            Some(kind) => Err(error!(
                NotSame,
                "mismatched collectives: rank {other} is in {kind}, but this rank in {}", KINDS[call as usize]
            )),
            None => posts.total(other),
        };
        Some(match come.and_then(|()| length()).and_then(|len| take(posts.part(other, len))) {
            Ok(()) => Ok(turn),
            Err(error) => {
                Pace::Wait.count_call(state);
                Err(self.fail_turn(turn, error))
            }
        })
    }

    /// As [`swap`](Self::swap), for a call that only starts. Unless the other's post comes at once, a task has `read_later` take it.
    #[inline(always)]
    pub(super) fn start_swap(
        &self,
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
        let board = &self.free_board_in(state, Pace::Wait).filter(|plan| plan.swaps_fast())?.board;
        may_offer(state).then_some(())?;
        let (turn, room) = (board.begin(call, 0)?, landing.buffer().len());
        let answer = turn.swap(data.into(), room);
        make_own_copy(own);
        make_progress_in_turn(self, turn.number());
        if glance(self, answer) {
            answer.take().land(landing);
            drop(turn);
        } else {
            let take = |other: Part<'_>| {
                other.slice(0, room.min(other.len())).land(landing);
                fit(0, other.len(), room)
            };
            if let Err(error) = self.await_other(turn, call, take)? {
                return Some(Err(error));
            }
        }
        Pace::Wait.count_call(state);
        Some(Ok(()))
    }

    #[inline(always)]
    pub(super) fn pattern_of_other(&self, tag: i32) -> Envelope {
        Envelope::new(self.context(ContextOffset::Collective), 1 - self.rank() as i32, tag)
    }
}
