//! What a non-blocking or a persistent call leaves to its task.

use mpi_base::Result;

use super::Collective;
use super::lazy_board::LazyBoard;
use crate::communicator::Communicator;

/// A collective, verified or not.
pub trait Background: Send + Sync + 'static {
    fn collective(&self) -> &Collective;

    /// The same, if its messages and posts need no checksum.
    fn unverified(&self) -> Option<&Collective> {
        None
    }

    /// Whether it may use a board, which every round of progress then has to look at. A barrier is often started long
    /// before it can end.
    fn may_watch_board(&self) -> bool {
        !matches!(self.collective(), Collective::Barrier | Collective::Transfers { .. })
    }

    fn proceed(
        &self,
        comm: &Communicator,
        tag: i32,
        board: Option<&LazyBoard>,
    ) -> impl Future<Output = Result<()>> + Send;
}

impl Background for Collective {
    #[inline(always)]
    fn collective(&self) -> &Collective {
        self
    }

    fn unverified(&self) -> Option<&Collective> {
        Some(self)
    }

    /// A user's function may throw, and so never end its turn.
    fn may_watch_board(&self) -> bool {
        !matches!(self, Self::Barrier | Self::Transfers { .. }) && !self.has_function()
    }

    #[inline(always)]
    fn proceed(
        &self,
        comm: &Communicator,
        tag: i32,
        board: Option<&LazyBoard>,
    ) -> impl Future<Output = Result<()>> + Send {
        self.drive(comm, tag, false, board, None)
    }
}
