//! From the arguments of a call to a [`Collective`].
//!
//! The standard makes most arguments significant only on some ranks, and on the others they may hold anything. So a
//! binding hands them over unread, and the functions here read just those that count.

use mpi_base::{Result, error};
use mpi_memory::{Buffer, Contiguous, Reducer};

use super::{Blocks, Collective, Role};
use crate::communicator::Communicator;

/// A buffer argument that has not been read yet.
pub trait Argument: Copy {
    /// What the program has passed for it, or `None` for `MPI_IN_PLACE`.
    fn address(self) -> Option<usize>;
}

/// An argument with its count and datatype.
pub trait BufferArgument: Argument {
    /// Checks it, and gives its data. `MPI_IN_PLACE` is an error here.
    fn buffer(self) -> Result<Buffer>;

    /// The same for a fast path, if that is quick and nothing is wrong.
    fn contiguous(self) -> Option<Contiguous>;
}

/// An argument with a block for each of several ranks.
pub trait BlocksArgument: Argument {
    /// Whether the call makes all blocks equal.
    const EVEN: bool;

    /// Checks it, and gives its blocks. `MPI_IN_PLACE` is an error here.
    fn blocks(self, count: usize) -> Result<Blocks>;

    /// Those of two ranks for a fast path, if that is quick and nothing is wrong.
    fn two_blocks(self) -> Option<[Contiguous; 2]> {
        None
    }

    /// The same for so many blocks as one, if the call makes them equal.
    fn even_blocks(self, _count: usize) -> Option<Contiguous> {
        None
    }
}

#[inline(always)]
fn buffer_unless_in_place(argument: impl BufferArgument) -> Result<Option<Buffer>> {
    if argument.address().is_some() { argument.buffer().map(Some) } else { Ok(None) }
}

impl Role {
    /// Whether it is a rank of an intercommunicator that has passed `MPI_PROC_NULL`. None of its arguments count.
    fn is_idle(self) -> bool {
        !self.is_root && !self.has_part
    }

    /// The rank's own part. Only that of the root may be in place.
    #[inline(always)]
    fn part(self, own: impl BufferArgument) -> Result<Option<Buffer>> {
        match (self.has_part, self.is_root) {
            (false, _) => Ok(None),
            (true, true) => buffer_unless_in_place(own),
            (true, false) => own.buffer().map(Some),
        }
    }

    fn blocks_at_root(self, all: impl BlocksArgument, comm: &Communicator) -> Result<Option<Blocks>> {
        self.is_root.then(|| all.blocks(comm.peer_count())).transpose()
    }
}

impl Collective {
    /// `MPI_Bcast`.
    #[inline(always)]
    pub fn broadcast(comm: &Communicator, data: impl BufferArgument, root: i32) -> Result<Self> {
        let role = comm.role(root)?;
        Ok(Self::Broadcast { data: if role.is_idle() { Buffer::EMPTY } else { data.buffer()? }, role })
    }

    /// `MPI_Gather` and `MPI_Gatherv`.
    #[inline(always)]
    pub fn gather<B: BlocksArgument>(comm: &Communicator, own: impl BufferArgument, all: B, root: i32) -> Result<Self> {
        let role = comm.role(root)?;
        Ok(Self::Gather { own: role.part(own)?, blocks: role.blocks_at_root(all, comm)?, even: B::EVEN, role })
    }

    /// `MPI_Scatter` and `MPI_Scatterv`.
    #[inline(always)]
    pub fn scatter<B: BlocksArgument>(
        comm: &Communicator,
        all: B,
        own: impl BufferArgument,
        root: i32,
    ) -> Result<Self> {
        let role = comm.role(root)?;
        Ok(Self::Scatter { own: role.part(own)?, blocks: role.blocks_at_root(all, comm)?, even: B::EVEN, role })
    }

    /// `MPI_Allgather` and `MPI_Allgatherv`.
    #[inline(always)]
    pub fn allgather(comm: &Communicator, send: impl BufferArgument, receive: impl BlocksArgument) -> Result<Self> {
        Ok(Self::Allgather { send: buffer_unless_in_place(send)?, receive: receive.blocks(comm.peer_count())? })
    }

    /// `MPI_Alltoall`, `MPI_Alltoallv` and `MPI_Alltoallw`.
    #[inline(always)]
    pub fn alltoall<B: BlocksArgument>(comm: &Communicator, send: B, receive: B) -> Result<Self> {
        let send = if send.address().is_some() { Some(send.blocks(comm.peer_count())?) } else { None };
        Ok(Self::Alltoall { send, receive: receive.blocks(comm.peer_count())? })
    }

    /// `MPI_Reduce`.
    #[inline(always)]
    pub fn reduce(
        comm: &Communicator,
        [send, receive]: [impl BufferArgument; 2],
        reducer: impl FnOnce() -> Result<Reducer>,
        root: i32,
    ) -> Result<Self> {
        let role = comm.role(root)?;
        if role.is_idle() {
            // Not even the operation counts. The call only keeps this rank's count of collectives in step.
            return Ok(Self::Broadcast { data: Buffer::EMPTY, role });
        }
        let send = role.part(send)?;
        let receive = role.is_root.then(|| receive.buffer()).transpose()?;
        Ok(Self::Reduce { send, receive, reducer: reducer()?, role })
    }

    /// `MPI_Allreduce`.
    #[inline(always)]
    pub fn allreduce(
        [send, receive]: [impl BufferArgument; 2],
        reducer: impl FnOnce() -> Result<Reducer>,
    ) -> Result<Self> {
        Ok(Self::Allreduce { send: buffer_unless_in_place(send)?, receive: receive.buffer()?, reducer: reducer()? })
    }

    /// `MPI_Scan` and `MPI_Exscan`.
    #[inline(always)]
    pub fn scan(
        comm: &Communicator,
        [send, receive]: [impl BufferArgument; 2],
        reducer: impl FnOnce() -> Result<Reducer>,
        inclusive: bool,
    ) -> Result<Self> {
        // The first rank gets no result from an exclusive scan, so its receive buffer may be anything but an alias.
        // It works in place on its send buffer, which is then only read.
        let ignores_receive = !inclusive && comm.rank() == 0 && send.address() != receive.address();
        let (send, receive) = match buffer_unless_in_place(send)? {
            Some(send) if ignores_receive => (None, send),
            send => (send, receive.buffer()?),
        };
        Ok(Self::Scan { send, receive, reducer: reducer()?, inclusive })
    }

    /// `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`. Each rank gets `count_of(rank)` values of `size` bytes, and
    /// `values` gives the buffer of so many values at an argument.
    #[inline(always)]
    pub fn reduce_scatter<A: Argument>(
        comm: &Communicator,
        [send, receive]: [A; 2],
        size: usize,
        count_of: impl Fn(usize) -> Result<usize>,
        values: impl Fn(A, usize) -> Result<Buffer>,
        reducer: impl FnOnce() -> Result<Reducer>,
    ) -> Result<Self> {
        let mut total = 0isize;
        let mut ends = Vec::with_capacity(comm.size());
        for rank in 0..comm.size() {
            let sum = total.checked_add_unsigned(count_of(rank)?);
            total = sum.ok_or_else(|| error!(Count, "the counts add up to too many"))?;
            ends.push(size.saturating_mul(total as usize));
        }
        let in_place = send.address().is_none();
        let own = values(receive, count_of(comm.rank())?)?;
        let all = values(if in_place { receive } else { send }, total as usize)?;
        Ok(Self::ReduceScatter { send: all, ends, receive: own, in_place, reducer: reducer()? })
    }
}
