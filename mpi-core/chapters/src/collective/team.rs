//! What a collective algorithm needs of the ranks that it runs on.

use mpi_base::{Error, Result};
use mpi_engine::{Merge, Target};
use mpi_fabric::host::Host;
use mpi_memory::{Buffer, Reducer};

use super::lazy_board::LazyBoard;
use super::verifier::FAILED;

/// The target that combines what comes with `local` into `out`, if the operation and the buffers allow that.
#[inline(always)]
pub(super) fn merging(reducer: &Reducer, local: &Buffer, out: &Buffer, arrived_is_left: bool) -> Option<Target> {
    let is_contiguous = local.address().is_some() && out.address().is_some();
    let kernel = reducer.kernel().filter(|kernel| kernel.unit.is_power_of_two() && is_contiguous)?;
    Some(Target { buffer: out.clone(), merge: Some(Box::new(Merge { kernel, local: local.clone(), arrived_is_left })) })
}

/// Messages between the ranks of one collective operation, in order between each pair.
///
/// A transfer that fails is noted and counts as complete, so the algorithm goes on and no other rank waits for ever.
/// After a death or a revocation all further ones fail at once, so no rank passes on what it has not received.
pub(crate) trait Team: Sync + Sized {
    /// A transfer that has been started.
    type Request: Send;

    fn rank(&self) -> usize;
    /// How many ranks can be sent to.
    fn size(&self) -> usize;
    /// Whether ranks share CPUs, so that each step that waits for another rank costs a context switch.
    fn is_crowded(&self) -> bool;
    /// Whether messages may cross a network, where a step costs as much as copying tens of KiB.
    fn is_far(&self) -> bool {
        false
    }
    fn start_send(&self, to: usize, data: &Buffer) -> Self::Request;
    /// Whether a send that has just been started is known to need its data no longer.
    fn has_gone(&self, _sending: &Self::Request) -> bool {
        false
    }
    fn start_receive(&self, from: usize, target: Target) -> Self::Request;
    /// As `start_receive`, for a receive that is waited for next. A blocking call may have ended it by its return.
    fn receive_or_start(&self, from: usize, target: Target) -> Self::Request {
        self.start_receive(from, target)
    }
    /// Waits for a transfer, and ends it.
    fn wait(&self, request: Self::Request) -> impl Future<Output = ()> + Send;

    /// Notes that a part of the operation has failed.
    fn fail(&self, error: Error);
    /// Fails once a death or a revocation has ended the operation. What it has received is then not to be used.
    fn check(&self) -> Result<()>;
    /// What the ranks of a verified collective must agree on, until it has failed. Zero in any other.
    fn checksum(&self) -> u32 {
        0
    }
    /// The board of its ranks, if they are on one host and may have one.
    fn board(&self) -> Option<&LazyBoard>;
    /// This rank's host, and the index there of a rank.
    fn place(&self, rank: usize) -> (&'static Host, usize);
    /// Waits until a `look` at the board finds no rank that is not ready. After a while the looks are to be thorough.
    /// It fails as [`check`](Self::check) would.
    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = Result<()>> + Send;
    /// Whether the call waits for the operation, and so looks until the looks are thorough.
    fn blocks(&self) -> bool {
        false
    }
    /// Hears of the beginning of a turn on the board.
    fn note_turn(&self, _number: u64) {}

    /// False once what has come may be anything, so that no operation is to be applied to it. The collective then fails.
    fn has_operands(&self) -> bool {
        self.checksum() != FAILED && self.check().map_err(|error| self.fail(error)).is_ok()
    }

    fn wait_all(&self, requests: Vec<Self::Request>) -> impl Future<Output = ()> + Send {
        async move {
            for request in requests {
                self.wait(request).await;
            }
        }
    }

    fn send(&self, to: usize, data: &Buffer) -> impl Future<Output = ()> + Send {
        self.wait(self.start_send(to, data))
    }

    fn receive(&self, from: usize, buffer: &Buffer) -> impl Future<Output = ()> + Send {
        self.wait(self.receive_or_start(from, buffer.clone().into()))
    }

    fn exchange(&self, to: usize, data: &Buffer, from: usize, buffer: &Buffer) -> impl Future<Output = ()> + Send {
        let (sending, receiving) = (self.send(to, data), self.receive(from, buffer));
        async move {
            receiving.await;
            sending.await;
        }
    }

    /// Sets `out` to the data from a rank combined with `local`, the lower rank's on the left; and sends meanwhile.
    /// `out` may be `local`, or what is sent.
    fn reduce_from(
        &self,
        from: usize,
        reducer: &Reducer,
        local: &Buffer,
        out: &Buffer,
        send: Option<(usize, &Buffer)>,
    ) -> impl Future<Output = Result<()>> + Send {
        async move {
            // A user's function writes to its right operand.
            let (arrived_is_left, is_users) = (from < self.rank(), reducer.kernel().is_none());
            let sending = send.map(|(to, data)| self.start_send(to, data)).filter(|sending| !self.has_gone(sending));
            let out_is_sent = sending.is_some() && send.is_some_and(|(_, data)| data.is(out));
            let merged = (!out_is_sent).then(|| merging(reducer, local, out, arrived_is_left)).flatten();
            let (target, arrived) = match merged {
                Some(target) => (target, None),
                None => {
                    let is_out_taken = out_is_sent || out.is(local) || (is_users && arrived_is_left);
                    let arrived = if is_out_taken { out.scratch_beside(out.len())? } else { out.clone() };
                    (arrived.clone().into(), Some(arrived))
                }
            };
            self.wait(self.receive_or_start(from, target)).await;
            if let Some(sending) = sending {
                self.wait(sending).await;
            }
            match arrived {
                None => Ok(()),
                Some(_) if !self.has_operands() => Ok(()),
                Some(arrived) if arrived_is_left => reducer.apply(&arrived, local, out),
                Some(arrived) if is_users => reducer.apply(local, &arrived, &arrived).map(|()| arrived.copy_to(out)),
                Some(arrived) => reducer.apply(local, &arrived, out),
            }
        }
    }
}

/// Some of the ranks of a team, as a team of their own.
pub(crate) struct Subset<'a, T> {
    team: &'a T,
    ranks: &'a [usize],
    place: usize,
    has_board: bool,
}

impl<'a, T: Team> Subset<'a, T> {
    /// `None` on a rank that is not among them.
    pub fn of(team: &'a T, ranks: &'a [usize]) -> Option<Self> {
        ranks.iter().position(|&rank| rank == team.rank()).map(|place| Self { team, ranks, place, has_board: false })
    }

    /// Says that the team's board is that of just these ranks.
    pub fn with_board(self) -> Self {
        Self { has_board: true, ..self }
    }
}

impl<T: Team> Team for Subset<'_, T> {
    type Request = T::Request;

    fn rank(&self) -> usize {
        self.place
    }

    fn size(&self) -> usize {
        self.ranks.len()
    }

    fn is_crowded(&self) -> bool {
        self.team.is_crowded()
    }

    fn is_far(&self) -> bool {
        self.team.is_far()
    }

    fn start_send(&self, to: usize, data: &Buffer) -> Self::Request {
        self.team.start_send(self.ranks[to], data)
    }

    fn has_gone(&self, sending: &Self::Request) -> bool {
        self.team.has_gone(sending)
    }

    fn start_receive(&self, from: usize, target: Target) -> Self::Request {
        self.team.start_receive(self.ranks[from], target)
    }

    fn receive_or_start(&self, from: usize, target: Target) -> Self::Request {
        self.team.receive_or_start(self.ranks[from], target)
    }

    fn wait(&self, request: Self::Request) -> impl Future<Output = ()> + Send {
        self.team.wait(request)
    }

    fn fail(&self, error: Error) {
        self.team.fail(error);
    }

    fn check(&self) -> Result<()> {
        self.team.check()
    }

    fn checksum(&self) -> u32 {
        self.team.checksum()
    }

    fn board(&self) -> Option<&LazyBoard> {
        self.team.board().filter(|_| self.has_board)
    }

    fn place(&self, rank: usize) -> (&'static Host, usize) {
        self.team.place(self.ranks[rank])
    }

    fn watch(&self, look: impl Fn(bool) -> Option<usize> + Send + Sync) -> impl Future<Output = Result<()>> + Send {
        self.team.watch(move |thorough| look(thorough).map(|rank| self.ranks[rank]))
    }

    fn blocks(&self) -> bool {
        self.team.blocks()
    }

    fn note_turn(&self, number: u64) {
        self.team.note_turn(number);
    }
}
