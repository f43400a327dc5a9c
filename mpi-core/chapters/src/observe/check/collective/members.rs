//! All the ranks of a communicator in one row, those of both its groups, and the checker's messages among them.

use std::ops::Range;
use std::sync::Arc;

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope};
use mpi_memory::Buffer;

use crate::communicator::Communicator;

pub(super) struct Members {
    comm: Arc<Communicator>,
    pub count: usize,
    /// The place of this rank.
    pub own: usize,
    /// The places of its group.
    local: Range<usize>,
    /// Those of the ranks that its calls name.
    pub peers: Range<usize>,
}

impl Members {
    pub fn of(comm: &Arc<Communicator>) -> Self {
        let size = comm.size();
        let (local, peers) = match &comm.remote {
            None => (0..size, 0..size),
            Some(remote) if comm.group.peer(0) < remote.peer(0) => (0..size, size..size + remote.size()),
            Some(remote) => (remote.size()..remote.size() + size, 0..remote.size()),
        };
        Self { comm: comm.clone(), count: local.end.max(peers.end), own: local.start + comm.rank(), local, peers }
    }

    pub fn is_inter(&self) -> bool {
        self.comm.is_inter()
    }

    /// In a binomial tree, whose root is the first member.
    pub fn parent(&self) -> Option<usize> {
        self.own.checked_sub(1).map(|before| self.own & before)
    }

    pub fn children(&self) -> impl Iterator<Item = usize> {
        (0..self.own.trailing_zeros()).map(|bit| self.own + (1 << bit)).take_while(|&child| child < self.count)
    }

    /// `data` is in memory of its own, so the send goes on by itself.
    pub fn send(&self, to: usize, tag: i32, data: &Buffer) -> Result<()> {
        let routes = self.comm.routes()?;
        let (route, first) = if self.local.contains(&to) {
            (&routes.within, self.local.start)
        } else {
            (&routes.across, self.peers.start)
        };
        self.comm.engine().send(route.to(to - first, ContextOffset::Check, self.own, tag), data, false).map(drop)
    }

    pub async fn receive(&self, from: usize, tag: i32, bytes: usize) -> Result<Buffer> {
        let pattern = Envelope::new(self.comm.context(ContextOffset::Check), from as i32, tag);
        let data = Buffer::scratch(bytes)?;
        self.comm.engine().receive(pattern, data.clone().into())?.await.into_result()?;
        Ok(data)
    }
}
