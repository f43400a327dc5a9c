//! The blocking collectives that have a fast path, between [two ranks](super::fast_pair) or [on a board](super::fast_board).
//! They take only arguments that are quick to read and right. With `None` nothing has happened.

use mpi_base::Result;
use mpi_memory::{Contiguous, Kernel};

use super::state::State;
use super::{BlocksArgument, BufferArgument};
use crate::communicator::Communicator;

impl Communicator {
    /// True for the way of two ranks, and false for a board. It comes first, since reading a buffer may ask a GPU's driver.
    #[inline(always)]
    fn is_fast_as_pair(&self) -> Option<bool> {
        if self.is_pair() { Some(true) } else { self.annexes.find::<State>()?.whole_board().map(|_| false) }
    }

    /// Whether its collectives have nobody to wait for and nothing to report, as in a program that runs on one rank.
    #[inline(always)]
    pub(super) fn is_alone(&self) -> bool {
        self.size() == 1 && !self.is_inter() && self.condition().is_sound()
    }

    #[inline(always)]
    fn valid_root(&self, root: i32) -> Option<usize> {
        usize::try_from(root).ok().filter(|&root| root < self.size())
    }

    /// What `read` gives on the root, and nothing on the other ranks.
    #[inline(always)]
    fn at_root<T>(&self, root: usize, read: impl FnOnce() -> Option<T>) -> Option<Option<T>> {
        if self.rank() == root { read().map(Some) } else { Some(None) }
    }

    /// `MPI_Bcast`.
    #[inline(always)]
    pub fn broadcast_fast(&self, data: impl BufferArgument, root: i32) -> Option<Result<()>> {
        if self.is_alone() {
            return self.valid_root(root).and(data.contiguous()).map(|_| Ok(()));
        }
        let (is_pair, root, data) = (self.is_fast_as_pair()?, self.valid_root(root)?, data.contiguous()?);
        if is_pair { self.broadcast_as_pair(data, root) } else { self.broadcast_on_board(data, root) }
    }

    /// `MPI_Gather`.
    #[inline(always)]
    pub fn gather_fast(
        &self,
        send: impl BufferArgument,
        receive: impl BlocksArgument,
        root: i32,
    ) -> Option<Result<()>> {
        let (is_pair, root, send) = (self.is_fast_as_pair()?, self.valid_root(root)?, send.contiguous()?);
        match is_pair {
            true => self.gather_as_pair(send, self.at_root(root, || receive.two_blocks())?, root),
            false => self.gather_on_board(send, self.at_root(root, || receive.even_blocks(self.size()))?, root),
        }
    }

    /// `MPI_Scatter`.
    #[inline(always)]
    pub fn scatter_fast<B: BlocksArgument>(
        &self,
        send: B,
        receive: impl BufferArgument,
        root: i32,
    ) -> Option<Result<()>> {
        let (is_pair, root, receive) = (self.is_fast_as_pair()?, self.valid_root(root)?, receive.contiguous()?);
        match is_pair {
            true => self.scatter_as_pair(self.at_root(root, || send.two_blocks())?, receive, root),
            false if B::EVEN => {
                self.scatter_on_board(self.at_root(root, || send.even_blocks(self.size()))?, receive, root)
            }
            false => None,
        }
    }

    /// `MPI_Allgather`.
    #[inline(always)]
    pub fn allgather_fast(&self, send: impl BufferArgument, receive: impl BlocksArgument) -> Option<Result<()>> {
        let is_pair = self.is_fast_as_pair()?;
        let send = if send.address().is_some() { Some(send.contiguous()?) } else { None };
        match is_pair {
            true => self.allgather_as_pair(send, receive.two_blocks()?),
            false => self.allgather_on_board(send, receive.even_blocks(self.size())?),
        }
    }

    /// `MPI_Alltoall`.
    #[inline(always)]
    pub fn alltoall_fast<B: BlocksArgument>(&self, send: B, receive: B) -> Option<Result<()>> {
        match self.is_fast_as_pair()? {
            true => self.alltoall_as_pair(send.two_blocks()?, receive.two_blocks()?),
            false => self.alltoall_on_board(send.even_blocks(self.size())?, receive.even_blocks(self.size())?),
        }
    }

    /// `MPI_Reduce`, with a predefined operation.
    #[inline(always)]
    pub fn reduce_fast(
        &self,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
        root: i32,
    ) -> Option<Result<()>> {
        let (is_pair, root, send, kernel) =
            (self.is_fast_as_pair()?, self.valid_root(root)?, send.contiguous()?, kernel()?);
        let receive = self.at_root(root, || apart(send, receive))?;
        match is_pair {
            true => self.reduce_as_pair(send, receive, kernel, root),
            false => self.reduce_on_board(send, receive, kernel, root),
        }
    }

    /// `MPI_Scan`, with a predefined operation.
    #[inline(always)]
    pub fn scan_fast(
        &self,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
    ) -> Option<Result<()>> {
        let (is_pair, send, kernel) = (self.is_fast_as_pair()?, send.contiguous()?, kernel()?);
        let buffers = [send, apart(send, receive)?];
        if is_pair { self.scan_as_pair(buffers, kernel) } else { self.scan_on_board(buffers, kernel) }
    }
}

/// The output of a reduction, unless it is the input too.
#[inline(always)]
fn apart(input: Contiguous, output: impl BufferArgument) -> Option<Contiguous> {
    output.contiguous().filter(|output| output.address() != input.address())
}
