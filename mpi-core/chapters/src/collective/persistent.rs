//! Persistent collectives. One has a tag and a board of its own, since each rank may start it in another order.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use mpi_base::Result;
use mpi_engine::{OwnedRequest, Persistent, Request, task};

use super::background::Background;
use super::comm_team::make_progress_in_turn;
use super::lazy_board::{LazyBoard, Origin};
use super::pace::{Pace, Venue};
use super::{Lifetime, count};
use crate::communicator::Communicator;

struct Plan<B> {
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
        let venue = Arc::new(Venue { tag: self.next_tag(Lifetime::Persistent), board, comm: self.clone() });
        Request::persistent(self.engine(), Arc::new(Plan { background, venue, starts: 0.into() }))
    }
}

impl<B: Background> Persistent for Plan<B> {
    fn start(self: Arc<Self>) -> Result<OwnedRequest> {
        let (comm, pace) = (&self.venue.comm, Pace::Restart(&self.venue));
        if let Some(started) = self.background.unverified().and_then(|it| it.take_fast_path(comm, pace)) {
            return started;
        }
        make_progress_in_turn(comm, count(&self.starts).into());
        task::spawn(comm.engine(), async move {
            let Venue { comm, tag, board } = &*self.venue;
            comm.ending(self.background.proceed(comm, *tag, board.as_ref()).await)
        })
    }
}
