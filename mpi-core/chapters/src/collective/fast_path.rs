//! The collectives that have a fast path, between [two ranks](super::fast_pair) or [on a board](super::fast_board).
//! They take only arguments that are quick to read and right. With `None` nothing has happened.

use std::sync::Arc;

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::{Contiguous, Kernel};

use super::{BlocksArgument, BufferArgument, Pace};
use crate::communicator::Communicator;

impl Communicator {
    /// True for the way of two ranks, and false for a board. It comes first, since reading a buffer may ask a GPU's driver.
    #[inline(always)]
    fn is_fast_as_pair(&self, pace: Pace<'_>) -> Option<bool> {
        if self.is_pair() { Some(true) } else { self.free_board(pace).map(|_| false) }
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

    /// This rank's own part of a call with a root, or nothing where that is in place at the root.
    #[inline(always)]
    fn own_part(&self, part: impl BufferArgument, root: usize) -> Option<Option<Contiguous>> {
        unless_in_place(part).filter(|part| part.is_some() || self.rank() == root)
    }

    /// `MPI_Ibarrier`. It keeps off the boards, since it is often started long before it can end.
    #[inline(always)]
    pub fn start_barrier_fast(&self, pace: Pace<'_>) -> Option<Result<OwnedRequest>> {
        self.is_pair().then(|| self.start_barrier_as_pair(pace))?
    }

    /// `MPI_Bcast`.
    #[inline(always)]
    pub fn broadcast_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        data: impl BufferArgument,
        root: i32,
    ) -> Option<Result<OwnedRequest>> {
        if self.is_alone() {
            return self.valid_root(root).and(data.contiguous()).map(|_| Ok(OwnedRequest::COMPLETE));
        }
        let (is_pair, root, data) = (self.is_fast_as_pair(pace)?, self.valid_root(root)?, data.contiguous()?);
        if is_pair { self.broadcast_as_pair(pace, data, root) } else { self.broadcast_on_board(pace, data, root) }
    }

    /// `MPI_Gather`.
    #[inline(always)]
    pub fn gather_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: impl BufferArgument,
        receive: impl BlocksArgument,
        root: i32,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, root) = (self.is_fast_as_pair(pace)?, self.valid_root(root)?);
        let send = self.own_part(send, root)?;
        match is_pair {
            true => self.gather_as_pair(pace, send, self.at_root(root, || receive.two_blocks())?, root),
            false => self.gather_on_board(pace, send, self.at_root(root, || receive.even_blocks(self.size()))?, root),
        }
    }

    /// `MPI_Scatter`.
    #[inline(always)]
    pub fn scatter_fast<B: BlocksArgument>(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: B,
        receive: impl BufferArgument,
        root: i32,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, root) = (self.is_fast_as_pair(pace)?, self.valid_root(root)?);
        let receive = self.own_part(receive, root)?;
        match is_pair {
            true => self.scatter_as_pair(pace, self.at_root(root, || send.two_blocks())?, receive, root),
            false if B::EVEN => {
                self.scatter_on_board(pace, self.at_root(root, || send.even_blocks(self.size()))?, receive, root)
            }
            false => None,
        }
    }

    /// `MPI_Allgather`.
    #[inline(always)]
    pub fn allgather_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: impl BufferArgument,
        receive: impl BlocksArgument,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, send) = (self.is_fast_as_pair(pace)?, unless_in_place(send)?);
        match is_pair {
            true => self.allgather_as_pair(pace, send, receive.two_blocks()?),
            false => self.allgather_on_board(pace, send, receive.even_blocks(self.size())?),
        }
    }

    /// `MPI_Alltoall`.
    #[inline(always)]
    pub fn alltoall_fast<B: BlocksArgument>(
        self: &Arc<Self>,
        pace: Pace<'_>,
        send: B,
        receive: B,
    ) -> Option<Result<OwnedRequest>> {
        match self.is_fast_as_pair(pace)? {
            true => self.alltoall_as_pair(pace, send.two_blocks()?, receive.two_blocks()?),
            false => self.alltoall_on_board(pace, send.even_blocks(self.size())?, receive.even_blocks(self.size())?),
        }
    }

    /// `MPI_Reduce`, with a predefined operation.
    #[inline(always)]
    pub fn reduce_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
        root: i32,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, root, kernel) = (self.is_fast_as_pair(pace)?, self.valid_root(root)?, kernel()?);
        let (send, receive) = match self.at_root(
            root,
            #[inline(always)]
            || operands(send, receive),
        )? {
            Some([input, output]) => (input, Some(output)),
            None => (send.contiguous()?, None),
        };
        match is_pair {
            true => self.reduce_as_pair(pace, send, receive, kernel, root),
            false => self.reduce_on_board(pace, send, receive, kernel, root),
        }
    }

    /// `MPI_Reduce_scatter` between two ranks, with a predefined operation. `buffers` gives the input and the output of
    /// so many values.
    #[inline(always)]
    pub fn reduce_scatter_fast<B: BufferArgument>(
        &self,
        pace: Pace<'_>,
        count_of: impl Fn(usize) -> Option<usize>,
        buffers: impl FnOnce([usize; 2]) -> [B; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
    ) -> Option<Result<OwnedRequest>> {
        self.is_pair().then_some(())?;
        let [own, other] = [count_of(self.rank())?, count_of(1 - self.rank())?];
        let [send, receive] = buffers([own.checked_add(other)?, own]);
        let input = send.contiguous()?;
        self.reduce_scatter_as_pair(pace, [input, apart(input, receive)?], kernel()?)
    }

    /// `MPI_Scan`, with a predefined operation.
    #[inline(always)]
    pub fn scan_fast(
        self: &Arc<Self>,
        pace: Pace<'_>,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, buffers, kernel) = (self.is_fast_as_pair(pace)?, operands(send, receive)?, kernel()?);
        if is_pair { self.scan_as_pair(pace, buffers, kernel) } else { self.scan_on_board(pace, buffers, kernel) }
    }
}

/// The bytes of a buffer, or nothing where it is in place.
#[inline(always)]
fn unless_in_place(buffer: impl BufferArgument) -> Option<Option<Contiguous>> {
    if buffer.address().is_some() { buffer.contiguous().map(Some) } else { Some(None) }
}

/// The input and the output of a reduction. They are the same only where it is in place.
#[inline(always)]
fn operands(send: impl BufferArgument, receive: impl BufferArgument) -> Option<[Contiguous; 2]> {
    match unless_in_place(send)? {
        Some(input) => Some([input, apart(input, receive)?]),
        None => Some([receive.contiguous()?; 2]),
    }
}

/// The output of a reduction, unless it is the input too.
#[inline(always)]
fn apart(input: Contiguous, output: impl BufferArgument) -> Option<Contiguous> {
    output.contiguous().filter(|output| output.address() != input.address())
}
