//! Collective operations, in their blocking, non-blocking and persistent forms.

pub(crate) mod agreement;
pub(crate) mod algorithm;
mod area;
mod arguments;
mod background;
mod blocks;
mod board;
pub(crate) mod census;
mod cohort;
pub(crate) mod comm_team;
mod crowded;
mod dispatch;
mod fast_board;
mod fast_buffers;
mod fast_pair;
mod fast_path;
mod fast_reduction;
mod fast_step;
mod fast_swap;
mod fold;
mod grouping;
mod lazy_board;
mod own_part;
mod pace;
mod pair;
mod persistent;
mod queue;
mod signature;
mod state;
pub(crate) mod team;
mod tree;
mod verified;
mod verifier;

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

pub use arguments::{Argument, BlocksArgument, BufferArgument};
use background::Background;
pub use blocks::Blocks;
use comm_team::make_progress_in_turn;
pub use pace::Pace;
pub(crate) use signature::Signature;
pub use verified::{Verified, reworded};
use verifier::Verifier;

use mpi_base::{PROC_NULL, Result, ensure, error};
use mpi_engine::{OwnedRequest, task, wait};
use mpi_memory::{Buffer, Reducer};

use crate::communicator::Communicator;

/// `MPI_ROOT`.
pub const ROOT: i32 = -4;

/// What a rank does in a collective that has a root, and so which of its arguments count.
#[derive(Clone, Copy)]
pub struct Role {
    /// Whether it is the root.
    pub is_root: bool,
    /// Whether it sends to the root or receives from it. The root of an intracommunicator does.
    pub has_part: bool,
    pub(crate) root: usize,
}

/// A collective operation with its arguments. A buffer is `None` where it is in place or does not count.
#[allow(missing_docs, reason = "the standard defines each, and its arguments")]
pub enum Collective {
    Barrier,
    Broadcast {
        data: Buffer,
        role: Role,
    },
    /// `even` tells the ranks that have no blocks whether all are equal.
    Gather {
        own: Option<Buffer>,
        blocks: Option<Blocks>,
        even: bool,
        role: Role,
    },
    Scatter {
        own: Option<Buffer>,
        blocks: Option<Blocks>,
        even: bool,
        role: Role,
    },
    Allgather {
        send: Option<Buffer>,
        receive: Blocks,
    },
    Alltoall {
        send: Option<Blocks>,
        receive: Blocks,
    },
    Reduce {
        send: Option<Buffer>,
        receive: Option<Buffer>,
        reducer: Reducer,
        role: Role,
    },
    Allreduce {
        send: Option<Buffer>,
        receive: Buffer,
        reducer: Reducer,
    },
    /// `send` may overlap `receive`. The block of each rank ends at the byte that `ends` gives.
    ReduceScatter {
        send: Buffer,
        ends: Vec<usize>,
        receive: Buffer,
        in_place: bool,
        reducer: Reducer,
    },
    Scan {
        send: Option<Buffer>,
        receive: Buffer,
        reducer: Reducer,
        inclusive: bool,
    },
    /// Buffers, each with the rank that it goes to or comes from.
    Transfers {
        sends: Vec<(usize, Buffer)>,
        receives: Vec<(usize, Buffer)>,
    },
}

/// How long a collective keeps its tag.
#[derive(Clone, Copy)]
pub(crate) enum Lifetime {
    Once,
    Persistent,
    /// As `Once`, for a blocking call.
    Call,
}

impl Lifetime {
    /// That of the collective that so many have come before.
    #[inline(always)]
    fn tag(self, count: u32) -> i32 {
        let bits = match self {
            Self::Persistent => count << 1 | 1,
            Self::Once | Self::Call => (count << 2 | self as u32) % (2 << signature::COUNT_BITS),
        };
        bits as i32 & i32::MAX
    }
}

/// Counts a call, and gives the count before it. No two threads begin collectives of one communicator at once.
#[inline(always)]
fn count(counter: &AtomicU32) -> u32 {
    let count = counter.load(Relaxed);
    counter.store(count.wrapping_add(1), Relaxed);
    count
}

impl Communicator {
    /// The role of this rank, from a `root` argument.
    #[inline]
    pub fn role(&self, root: i32) -> Result<Role> {
        match root {
            ROOT | PROC_NULL if self.is_inter() => Ok(Role { is_root: root == ROOT, has_part: false, root: 0 }),
            _ if (root as usize) < self.peer_count() => {
                let is_root = !self.is_inter() && root as usize == self.rank();
                Ok(Role { is_root, has_part: true, root: root as usize })
            }
            _ => Err(error!(Root, "root is {root}, but the ranks are 0 to {}", self.peer_count() - 1)),
        }
    }

    /// All ranks begin their collectives in one order, so counting them gives a tag. Persistent ones count apart,
    /// since they may outlive a wrap of the others' count. So do blocking ones, since some programs order them
    /// differently among non-blocking ones on different ranks, which other libraries let pass.
    #[inline(always)]
    pub(crate) fn next_tag(&self, lifetime: Lifetime) -> i32 {
        self.collectives().next_tag(lifetime)
    }

    #[inline(always)]
    fn tag_for(&self, collective: &Collective, lifetime: Lifetime) -> i32 {
        self.next_tag(lifetime) | collective.signature(self.is_inter())
    }

    /// Whether the data to send begins where it would be in place. That is the one overlap that is cheap to see.
    #[inline(always)]
    fn overlaps(&self, collective: &Collective) -> bool {
        use Collective::*;
        let same = |send: &Buffer, receive: &Buffer| !send.is_empty() && !receive.is_empty() && send.is(receive);
        match collective {
            Reduce { send: Some(send), receive: Some(receive), .. }
            | Allreduce { send: Some(send), receive, .. }
            | Scan { send: Some(send), receive, .. }
            | ReduceScatter { send, receive, in_place: false, .. } => same(send, receive),
            _ if self.is_inter() => false,
            Gather { own: Some(own), blocks: Some(blocks), .. }
            | Scatter { own: Some(own), blocks: Some(blocks), .. }
            | Allgather { send: Some(own), receive: blocks } => same(own, &blocks.block(self.rank())),
            Alltoall { send: Some(send), receive } => same(&send.block(self.rank()), &receive.block(self.rank())),
            _ => false,
        }
    }

    #[inline(always)]
    pub(crate) fn admit(&self, collective: &Collective) -> Result<()> {
        use Collective::*;
        ensure!(
            !self.overlaps(collective),
            Buffer,
            "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE for that"
        );
        let in_place = match collective {
            _ if !self.is_inter() => return Ok(()),
            Scan { .. } | Transfers { .. } => return self.require_intra(),
            Gather { own, role, .. } | Scatter { own, role, .. } | Reduce { send: own, role, .. } => {
                role.has_part && own.is_none()
            }
            Allgather { send, .. } | Allreduce { send, .. } => send.is_none(),
            Alltoall { send, .. } => send.is_none(),
            ReduceScatter { in_place, .. } => *in_place,
            Barrier | Broadcast { .. } => false,
        };
        ensure!(!in_place, Buffer, "MPI_IN_PLACE is not defined on an intercommunicator");
        Ok(())
    }

    /// Runs a collective to its end. A caller that might have started it instead saves a copy by lending it.
    #[inline(always)]
    pub fn run(&self, collective: impl Borrow<Collective>) -> Result<()> {
        self.run_with(collective.borrow(), None)
    }

    /// As `run`, for a barrier.
    #[inline(always)]
    pub fn barrier(&self) -> Result<()> {
        self.barrier_fast().unwrap_or_else(|| self.run_in_full(&Collective::Barrier, None))
    }

    #[inline(always)]
    fn run_with(&self, collective: &Collective, verifier: Option<&Verifier>) -> Result<()> {
        self.admit(collective)?;
        if let Some(done) = verifier.is_none().then(|| collective.take_fast_path(self, Pace::Wait)).flatten() {
            return done.map(drop);
        }
        self.run_as_pair(collective, verifier).unwrap_or_else(|| self.run_in_full(collective, verifier))
    }

    #[inline(never)]
    fn run_in_full(&self, collective: &Collective, verifier: Option<&Verifier>) -> Result<()> {
        if self.job().host.crowded && self.run_in_area(collective, verifier.map_or(0, Verifier::checksum))? {
            return Ok(());
        }
        let board = self.boards().map(|boards| &boards.blocking);
        wait::block_on(
            self.engine(),
            collective.drive(self, self.tag_for(collective, Lifetime::Call), true, board, verifier),
        )
    }

    /// Starts a collective.
    pub fn start(self: &Arc<Self>, background: impl Background) -> Result<OwnedRequest> {
        let collective = background.collective();
        self.admit(collective)?;
        let number = self.collectives().next_number(Lifetime::Once);
        make_progress_in_turn(self, number.into());
        self.collectives().cohorts.join(number)?;
        let (comm, tag) = (
            scopeguard::guard(self.clone(), move |comm| comm.collectives().cohorts.leave(number)),
            self.tag_for(collective, Lifetime::Once),
        );
        // Collectives that cross a network gain more from running side by side than from a board.
        let Some(boards) = self.boards().filter(|boards| boards.have_all && background.may_watch_board()) else {
            return task::spawn(self.engine(), async move { comm.ending(background.proceed(&comm, tag, None).await) });
        };
        task::spawn_with(self.engine(), |request| {
            let ticket = boards.queue.join(request);
            async move {
                let Some(boards) = comm.boards() else { unreachable!("a communicator keeps its boards") };
                boards.queue.await_turn(ticket).await;
                let result = background.proceed(&comm, tag, Some(&boards.nonblocking)).await;
                boards.queue.leave(ticket);
                comm.ending(result)
            }
        })
    }
}
