//! The collectives that have a fast path, between [two ranks](super::fast_pair) or [on a board](super::fast_step).
//! They take only arguments that are quick to read and right. With `None` nothing has happened.

use mpi_base::Result;
use mpi_engine::OwnedRequest;
use mpi_memory::{Contiguous, Kernel};

use super::algorithm::shared::Reduction;
use super::{Argument, BlocksArgument, BufferArgument, Pace};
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
    pub fn broadcast_fast(&self, pace: Pace<'_>, data: impl BufferArgument, root: i32) -> Option<Result<OwnedRequest>> {
        if self.is_alone() {
            return self.valid_root(root).and(data.contiguous()).map(|_| Ok(OwnedRequest::COMPLETE));
        }
        let (is_pair, root, data) = (self.is_fast_as_pair(pace)?, self.valid_root(root)?, data.contiguous()?);
        if is_pair { self.broadcast_as_pair(pace, data, root) } else { self.broadcast_on_board(pace, data, root) }
    }

    /// `MPI_Gather`.
    #[inline(always)]
    pub fn gather_fast(
        &self,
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
        &self,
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
        &self,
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
        &self,
        pace: Pace<'_>,
        send: B,
        receive: B,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, is_apart, size) = (self.is_fast_as_pair(pace)?, send.address().is_some(), self.size());
        if is_pair {
            self.alltoall_as_pair(pace, if is_apart { Some(send.two_blocks()?) } else { None }, receive.two_blocks()?)
        } else {
            let send = if is_apart { Some(send.even_blocks(size)?) } else { None };
            self.alltoall_on_board(pace, send, receive.even_blocks(size)?)
        }
    }

    /// `MPI_Reduce`, with a predefined operation.
    #[inline(always)]
    pub fn reduce_fast(
        &self,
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
            false => self.reduce_on_board(pace, Reduction::ForRoot(root), (send, receive), kernel),
        }
    }

    /// `MPI_Reduce_scatter` between two ranks, with a predefined operation. `values` gives the buffer of so many values at an
    /// argument.
    #[inline(always)]
    pub fn reduce_scatter_fast<A: Argument, B: BufferArgument>(
        &self,
        pace: Pace<'_>,
        [send, receive]: [A; 2],
        count_of: impl Fn(usize) -> Option<usize>,
        values: impl Fn(A, usize) -> B,
        kernel: impl FnOnce() -> Option<Kernel>,
    ) -> Option<Result<OwnedRequest>> {
        (self.is_pair() && send.address() != receive.address()).then_some(())?;
        let [own, other] = [count_of(self.rank())?, count_of(1 - self.rank())?];
        let input = values(if send.address().is_some() { send } else { receive }, own.checked_add(other)?);
        self.reduce_scatter_as_pair(pace, [input.contiguous()?, values(receive, own).contiguous()?], kernel()?)
    }

    /// `MPI_Scan`, or else `MPI_Exscan`, with a predefined operation.
    #[inline(always)]
    pub fn scan_fast(
        &self,
        pace: Pace<'_>,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
        inclusive: bool,
    ) -> Option<Result<OwnedRequest>> {
        let (is_pair, kernel) = (self.is_fast_as_pair(pace)?, kernel()?);
        let buffers = match inclusive || self.rank() > 0 {
            true => operands(send, receive).map(|[input, output]| (input, Some(output)))?,
            // Its receive buffer may be anything but an alias.
            false if send.address() == receive.address() => return None,
            false => (if send.address().is_some() { send } else { receive }.contiguous()?, None),
        };
        match is_pair {
            true => self.scan_as_pair(pace, buffers, kernel, inclusive),
            false => self.reduce_on_board(pace, Reduction::Scan { inclusive }, buffers, kernel),
        }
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
        Some(input) => Some([input, receive.contiguous().filter(|output| output.address() != input.address())?]),
        None => Some([receive.contiguous()?; 2]),
    }
}
