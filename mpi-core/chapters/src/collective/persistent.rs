//! Persistent collectives. One has a tag and a board of its own, since each rank may start it in another order.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use mpi_base::Result;
use mpi_engine::{OwnedRequest, Persistent, Request, task};

use super::Collective::{self, *};
use super::background::Background;
use super::comm_team::make_progress_in_turn;
use super::lazy_board::{LazyBoard, Origin};
use super::pace::{Pace, Venue};
use super::{Lifetime, count};
use crate::communicator::Communicator;

struct Plan<B> {
    comm: Arc<Communicator>,
    background: B,
    venue: Arc<Venue>,
    /// How often it has been started as a task.
    starts: AtomicU32,
}

impl Communicator {
    /// Makes a persistent collective.
    pub fn plan(self: &Arc<Self>, background: impl Background) -> Result<Request> {
        self.admit(background.collective())?;
        let board = (self.boards().is_some() && background.may_watch_board()).then(|| LazyBoard::new(Origin::AtOnce));
        let venue = Arc::new(Venue { tag: self.next_tag(Lifetime::Persistent), board });
        Request::persistent(self.engine(), Arc::new(Plan { comm: self.clone(), background, venue, starts: 0.into() }))
    }
}

impl<B: Background> Persistent for Plan<B> {
    fn start(self: Arc<Self>) -> Result<OwnedRequest> {
        let pace = Pace::Restart(&self.venue);
        if let Some(started) = self.background.unverified().and_then(|it| it.start_fast(&self.comm, pace)) {
            return started;
        }
        make_progress_in_turn(&self.comm, count(&self.starts).into());
        task::spawn(self.comm.engine(), async move {
            let Self { comm, background, venue, .. } = &*self;
            comm.ending(background.proceed(comm, venue.tag, venue.board.as_ref()).await)
        })
    }
}

impl Collective {
    /// Hands its arguments to its fast path.
    fn start_fast(&self, comm: &Arc<Communicator>, pace: Pace<'_>) -> Option<Result<OwnedRequest>> {
        match self {
            Barrier => comm.start_barrier_fast(pace),
            Broadcast { data, role } => comm.broadcast_fast(pace, Some(data), role.root as i32),
            Gather { own, blocks, role, .. } => comm.gather_fast(pace, own.as_ref(), blocks.as_ref(), role.root as i32),
            Scatter { own, blocks, even, role } if *even || comm.is_pair() => {
                comm.scatter_fast(pace, blocks.as_ref(), own.as_ref(), role.root as i32)
            }
            Allgather { send, receive } => comm.allgather_fast(pace, send.as_ref(), Some(receive)),
            Alltoall { send, receive } => comm.alltoall_fast(pace, send.as_ref(), Some(receive)),
            Reduce { send, receive, reducer, role } => {
                comm.reduce_fast(pace, [send.as_ref(), receive.as_ref()], || reducer.kernel(), role.root as i32)
            }
            ReduceScatter { send, receive, in_place: false, reducer, .. } if comm.is_pair() => {
                comm.reduce_scatter_as_pair(pace, [send.as_contiguous()?, receive.as_contiguous()?], reducer.kernel()?)
            }
            Scan { send, receive, reducer, inclusive: true } => {
                comm.scan_fast(pace, [send.as_ref(), Some(receive)], || reducer.kernel())
            }
            Allreduce { send, receive, reducer } => {
                let input = send.as_ref().unwrap_or(receive).as_contiguous()?;
                comm.start_allreduce_fast(pace, input, receive.as_contiguous()?, reducer.kernel()?)
            }
            _ => None,
        }
    }
}
