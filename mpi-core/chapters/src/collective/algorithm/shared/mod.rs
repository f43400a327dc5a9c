//! The algorithms that run on a board, and the table that says when.
//!
//! Each collective's first function tries its counterpart here, which gives false unless it has done the whole call.

mod broadcast;
mod exchange;
mod leaders;
mod one_step;
mod reduce;
mod reduce_scatter;
mod scan;
mod shares;
mod stream;
#[cfg(test)]
mod tests;
mod transpose;
mod trays;

use std::ops::Range;

pub(crate) use broadcast::{LEAST_PIECE as LONGEST_BROADCAST_STEP, broadcast};
pub(crate) use exchange::{allgather, alltoall, gather, is_diverted_in_crowd, scatter};
use mpi_base::Result;
use mpi_base::settings::{self, Collectives};
use mpi_fabric::transport::shm::Gauge;
use mpi_memory::{Buffer, Stores, gpu};
pub(crate) use one_step::{Reduction, fold_posts, fold_posts_by, is_one_step, suits_function};
pub(crate) use reduce::{allreduce, barrier, reduce};
pub(crate) use reduce_scatter::{block_range, reduce_scatter};
pub(crate) use scan::{agree_on_scan, scan};
pub(crate) use stream::{Contents, read_step};

use crate::collective::board::{Board, Call, MOST_MEMBERS, MOST_STEPS, Part, Posts, SLOT, Span, Turn};
use crate::collective::lazy_board::{LazyBoard, MOST_FOLDED, Origin, PlannedBoard};
use crate::collective::team::Team;

/// A reduction takes up to six steps for each slot of its data.
const LONGEST: usize = MOST_STEPS / 8 * SLOT;
/// The longest all-reduce that two ranks do on a board. That must take one step, since their board swaps.
pub(crate) const LONGEST_OF_PAIR: usize = 1 << 10;
/// A rank posts so many steps ahead of the one that it reads, so that it has work while the others' posts cross.
const AHEAD: usize = 1;
/// In place of the number of a panel.
const NO_BOARD: u8 = u8::MAX;

/// Whether a call is faster on a board than by messages. `len` is that of one rank's data, or zero where the ranks need
/// not know each other's.
#[inline(always)]
pub(crate) fn suits(call: Call, size: usize, len: usize) -> bool {
    let is_possible = (2..=MOST_MEMBERS).contains(&size) && len <= LONGEST && !may_stay_on_gpus(call, len);
    is_possible
        && match (settings::collectives(), call) {
            (Collectives::Messages, _) => false,
            (_, Call::Scan | Call::ReduceScatter) if size > MOST_FOLDED => false,
            (Collectives::Shared, _) => true,
            // With one reader, a post saves no copy. A message's lines then cross once, in a tray, and a post's twice.
            (_, Call::Barrier | Call::Allreduce) if size == 2 => len <= LONGEST_OF_PAIR,
            _ => size > 2,
        }
}

/// Whether a call goes by messages, so that its data need not pass through the host. No rank knows where the others'
/// buffers are, so that cannot count.
#[inline(always)]
fn may_stay_on_gpus(call: Call, len: usize) -> bool {
    let is_unknown = || len == 0 && matches!(call, Call::Gather | Call::Scatter | Call::Alltoall);
    (len >= gpu::LONG || is_unknown()) && settings::has_direct_gpu_paths()
}

/// Whether long data goes by messages once its length is posted. Where ranks share CPUs, each further step would wait
/// until the others have run again. But a rank that finds another checksum would leave such messages unreceived.
#[inline(always)]
fn diverts(team: &impl Team) -> bool {
    team.is_crowded() && team.checksum() == 0
}

/// A team in one turn on its board.
struct Visit<'a, T> {
    team: &'a T,
    plan: &'a PlannedBoard,
    call: Call,
    turn: Turn<'a>,
}

/// Sets up the board, if its time has come. The root takes the panels and tells the others.
async fn agree(team: &impl Team, lazy: &LazyBoard, call: Call, root: usize) -> Result<()> {
    if !lazy.is_due(!matches!(call, Call::Gather | Call::Reduce | Call::Scan)) {
        return Ok(());
    }
    let (host, _) = team.place(team.rank());
    let indices: Vec<_> = (0..team.size()).map(|rank| team.place(rank).1).collect();
    let numbers = match lazy.origin {
        Origin::Reserved(number) => vec![number; team.size()],
        _ if team.rank() == root => {
            let numbers = Board::take(host, &indices).unwrap_or_else(|| vec![NO_BOARD; team.size()]);
            super::direct(team, &Buffer::holding(&numbers[..])?, root).await;
            numbers
        }
        _ => {
            let numbers = Buffer::holding(&vec![NO_BOARD; team.size()][..])?;
            super::direct(team, &numbers, root).await;
            numbers.to_vec()?
        }
    };
    let join = || PlannedBoard::join(host, &indices, &numbers, team.rank());
    lazy.agreed.get_or_init(|| (!numbers.contains(&NO_BOARD)).then(join));
    Ok(())
}

impl<'a, T: Team> Visit<'a, T> {
    /// Begins a turn, if the call suits a board and the team has one. That is the same on all its ranks.
    #[inline(always)]
    async fn begin(team: &'a T, call: Call, root: usize, len: usize) -> Option<Self> {
        let lazy = team.board().filter(|_| suits(call, team.size(), len))?;
        if lazy.agreed.get().is_none() {
            Box::pin(agree(team, lazy, call, root)).await.unwrap_or_else(|error| team.fail(error));
        }
        // After a death or a revocation there is nothing to post, and each message fails at once.
        let plan = lazy.get().filter(|_| team.check().is_ok())?;
        let turn = plan.board.begin(call, root)?.with_checksum(team.checksum());
        team.note_turn(turn.number());
        Some(Self { team, plan, call, turn })
    }

    /// Ends the turn. A rank that fails leaves early, and those that wait for it then fail too.
    #[inline(always)]
    fn end(self, result: Result<()>) -> bool {
        result.unwrap_or_else(|error| self.team.fail(self.turn.fail(error)));
        true
    }

    /// The whole turn of a call that goes on by messages. False if another rank has another length, which ends the call.
    async fn agree_on_length(self, len: usize) -> bool {
        let compare = async {
            self.post_length(len, (0..self.team.size()).into()).await?;
            self.await_alike(0, 0..self.team.size(), len).await.map(drop)
        };
        let result = compare.await;
        self.hand_over(result)
    }

    /// Ends the turn of such a call, and tells whether it goes on.
    fn hand_over(self, result: Result<()>) -> bool {
        let goes_on = result.is_ok();
        self.end(result) && goes_on
    }

    /// Posts only a label for the first step.
    async fn post_length(&self, len: usize, readers: Span) -> Result<()> {
        self.claim(0, 0).await.map(|_| self.turn.publish(0, [0, len], readers))
    }

    /// This rank's slot for a step, once it is free.
    #[inline(always)]
    async fn claim(&self, step: usize, len: usize) -> Result<Part<'a>> {
        if self.turn.lagging(step, len, false).is_some() {
            self.team.watch(|thorough| self.turn.lagging(step, len, thorough || !self.team.blocks())).await?;
        }
        self.count_posted(len);
        Ok(self.turn.posts(step).part(self.team.rank(), len))
    }

    /// Tells the simulator.
    #[inline(always)]
    fn count_posted(&self, _len: usize) {
        #[cfg(test)]
        {
            self.plan.board.tally.lock().unwrap().bytes_posted += _len;
        }
    }

    /// Posts `len` bytes of some data of `total`. `fill` writes them, and gives their readers. Those may be `far`.
    #[inline(always)]
    async fn post(
        &self,
        step: usize,
        [len, total]: [usize; 2],
        far: bool,
        fill: impl FnOnce(Part<'a>, Stores) -> Span,
    ) -> Result<()> {
        let slot = self.claim(step, len).await?;
        let mut readers = (0..0).into();
        if Gauge::is_for(len) {
            self.plan.gauges.lock()[usize::from(far)].write(len, |stores| {
                readers = fill(slot, stores);
                true
            });
        } else {
            readers = fill(slot, Stores::Claiming);
        }
        self.turn.publish(step, [len, total], readers);
        Ok(())
    }

    /// Posts a copy of a part.
    #[inline(always)]
    async fn post_copy(&self, step: usize, part: Part<'_>, total: usize, readers: Range<usize>) -> Result<()> {
        let far = readers != self.plan.tree.0[0].ranks;
        let fill = |slot: Part<'_>, stores| {
            slot.fill_from(&part.buffer(), 0, stores);
            readers.into()
        };
        self.post(step, [part.len(), total], far, fill).await
    }

    /// Waits until some ranks have posted for a step. This rank may be among them.
    #[inline(always)]
    async fn await_posts(
        &self,
        step: usize,
        writers: impl Iterator<Item = usize> + Clone + Send + Sync,
    ) -> Result<Posts<'a>> {
        let look = {
            #[inline(always)]
            |thorough| self.turn.posts(step).absent(writers.clone(), thorough)
        };
        self.team.watch(look).await.map(|()| self.turn.posts(step))
    }

    /// The same, and it fails unless all have posted for this call and some data of `total` bytes.
    #[inline(always)]
    async fn await_alike(
        &self,
        step: usize,
        writers: impl Iterator<Item = usize> + Clone + Send + Sync,
        total: usize,
    ) -> Result<Posts<'a>> {
        let posts = self.await_posts(step, writers.clone()).await?;
        posts.require_total(writers, total).map(|()| posts)
    }

    /// Waits until one of some other ranks has posted for a step, or has gone on without.
    #[inline(always)]
    async fn await_any(
        &self,
        step: usize,
        writers: impl ExactSizeIterator<Item = usize> + Clone + Send + Sync,
    ) -> Result<Posts<'a>> {
        let posts = self.turn.posts(step);
        let look = |thorough| {
            let absent = writers.clone().filter(|&writer| posts.is_absent(writer, thorough));
            (absent.count() == writers.len()).then(|| writers.clone().last())?
        };
        self.team.watch(look).await.map(|()| posts)
    }
}

/// The bytes of the slot that holds a piece of some data.
#[inline(always)]
fn piece_len(total: usize, step: usize) -> usize {
    SLOT.min(total - step * SLOT)
}

/// The steps that some data takes. Even none takes one.
#[inline(always)]
fn steps_for(total: usize) -> usize {
    total.div_ceil(SLOT).max(1)
}

/// How the receive of `len` bytes into `room` ends. Those of a collective with a checksum must fill it.
#[inline(always)]
pub(crate) fn fit(checksum: u32, len: usize, room: usize) -> Result<()> {
    mpi_base::ensure!(
        len == room || (len < room && checksum == 0),
        Truncate,
        "mismatched collectives: another rank sends {len} bytes, but the receive buffer holds {room}"
    );
    Ok(())
}
