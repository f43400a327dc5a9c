//! The blocking collectives of two ranks, for contiguous buffers and in few instructions. They send what [`pair`](super::pair)
//! would, so each rank may come either way. With `None` nothing has happened.

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope, Landing, Merging};
use mpi_memory::{Buffer, Contiguous, Kernel};

use super::board::Call;
use super::comm_team::CommTeam;
use super::team::Team;
use super::{BlocksArgument, BufferArgument, Lifetime};
use crate::communicator::Communicator;

const NOTHING: Option<Buffer> = None;

/// A copy of this rank's own part, unless that is a mistake which the general path reports.
#[inline(always)]
fn own_copy(from: Contiguous, to: Contiguous) -> Option<[Contiguous; 2]> {
    (from.len() <= to.len() && from.address() != to.address()).then_some([from, to])
}

impl Communicator {
    /// The ranks of this process and of the other, if the two can take these paths.
    #[inline(always)]
    fn fast_pair(&self) -> Option<[usize; 2]> {
        (self.is_pair() && self.condition().is_sound() && self.route_across().is_some())
            .then(|| [self.rank(), 1 - self.rank()])
    }

    /// The same for a call with a root, which must be one of them.
    #[inline(always)]
    fn fast_rooted_pair(&self, root: i32) -> Option<([usize; 2], usize)> {
        self.fast_pair().zip(usize::try_from(root).ok().filter(|&root| root < 2))
    }

    #[inline(always)]
    fn exchange_fast(
        &self,
        signature: i32,
        data: Option<Contiguous>,
        own: Option<[Contiguous; 2]>,
        landing: Option<impl Landing>,
    ) -> Option<Result<()>> {
        let (rank, tag) = (self.rank(), self.peek_tag(Lifetime::Call) | signature);
        if let Some(data) = data {
            let to = self.route_across()?.to(1 - rank, ContextOffset::Collective, rank, tag);
            self.engine().send_at_once(to, data)?;
        }
        self.next_tag(Lifetime::Call);
        own.into_iter().for_each(|[from, to]| from.copy_to(to));
        let Some(landing) = landing else { return Some(Ok(())) };
        let pattern = Envelope::new(self.context(ContextOffset::Collective), 1 - rank as i32, tag);
        Some(match self.engine().receive_fast(pattern, &landing, 1) {
            Some(_) => Ok(()),
            None => self.receive_from_other(tag, &landing),
        })
    }

    #[inline(never)]
    fn receive_from_other(&self, tag: i32, landing: &impl Landing) -> Result<()> {
        let team = CommTeam::within(self, tag)?.blocking(true);
        team.finish(team.start_receive(1 - self.rank(), landing.to_target()));
        team.verdict()
    }

    /// `MPI_Bcast`.
    #[inline(always)]
    pub fn broadcast_fast(&self, data: impl BufferArgument, root: i32) -> Option<Result<()>> {
        let (([rank, _], root), data) = (self.fast_rooted_pair(root)?, data.contiguous()?);
        let (sent, into) = if rank == root { (Some(data), None) } else { (None, Some(Buffer::from(data))) };
        self.exchange_fast(Call::Broadcast.signature(Some(root)), sent, None, into)
    }

    /// `MPI_Gather`.
    #[inline(always)]
    pub fn gather_fast(
        &self,
        send: impl BufferArgument,
        receive: impl BlocksArgument,
        root: i32,
    ) -> Option<Result<()>> {
        let (([rank, other], root), send) = (self.fast_rooted_pair(root)?, send.contiguous()?);
        let signature = Call::Gather.signature(Some(root));
        if rank != root {
            return self.exchange_fast(signature, Some(send), None, NOTHING);
        }
        let places = receive.two_blocks()?;
        self.exchange_fast(signature, None, Some(own_copy(send, places[rank])?), Some(Buffer::from(places[other])))
    }

    /// `MPI_Scatter`.
    #[inline(always)]
    pub fn scatter_fast(
        &self,
        send: impl BlocksArgument,
        receive: impl BufferArgument,
        root: i32,
    ) -> Option<Result<()>> {
        let (([rank, other], root), receive) = (self.fast_rooted_pair(root)?, receive.contiguous()?);
        let signature = Call::Scatter.signature(Some(root));
        if rank != root {
            return self.exchange_fast(signature, None, None, Some(Buffer::from(receive)));
        }
        let blocks = send.two_blocks()?;
        self.exchange_fast(signature, Some(blocks[other]), Some(own_copy(blocks[rank], receive)?), NOTHING)
    }

    #[inline(always)]
    fn swap_fast(&self, call: Call, blocks: [Contiguous; 2], places: [Contiguous; 2]) -> Option<Result<()>> {
        let (rank, other) = (self.rank() % 2, 1 - self.rank() % 2);
        let own = own_copy(blocks[rank], places[rank])?;
        self.exchange_fast(call.signature(None), Some(blocks[other]), Some(own), Some(Buffer::from(places[other])))
    }

    /// `MPI_Allgather`.
    #[inline(always)]
    pub fn allgather_fast(&self, send: impl BufferArgument, receive: impl BlocksArgument) -> Option<Result<()>> {
        self.fast_pair()?;
        self.swap_fast(Call::Allgather, [send.contiguous()?; 2], receive.two_blocks()?)
    }

    /// `MPI_Alltoall`.
    #[inline(always)]
    pub fn alltoall_fast<B: BlocksArgument>(&self, send: B, receive: B) -> Option<Result<()>> {
        self.fast_pair()?;
        self.swap_fast(Call::Alltoall, send.two_blocks()?, receive.two_blocks()?)
    }

    /// Combines what comes with `local` into `out`.
    #[inline(always)]
    fn merge_fast(&self, signature: i32, kernel: Kernel, [local, out]: [Contiguous; 2]) -> Option<Result<()>> {
        own_copy(local, out).filter(|_| kernel.unit.is_power_of_two())?;
        self.exchange_fast(signature, None, None, Some(Merging::new(kernel, local, out, self.rank() == 1)))
    }

    /// `MPI_Reduce`, with a predefined operation.
    #[inline(always)]
    pub fn reduce_fast(
        &self,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
        root: i32,
    ) -> Option<Result<()>> {
        let (([rank, _], root), send, kernel) = (self.fast_rooted_pair(root)?, send.contiguous()?, kernel()?);
        let signature = Call::Reduce.signature(Some(root));
        match rank == root {
            true => self.merge_fast(signature, kernel, [send, receive.contiguous()?]),
            false => self.exchange_fast(signature, Some(send), None, NOTHING),
        }
    }

    /// `MPI_Scan`, with a predefined operation.
    #[inline(always)]
    pub fn scan_fast(
        &self,
        [send, receive]: [impl BufferArgument; 2],
        kernel: impl FnOnce() -> Option<Kernel>,
    ) -> Option<Result<()>> {
        let ([rank, _], send, receive) = (self.fast_pair()?, send.contiguous()?, receive.contiguous()?);
        let (signature, kernel) = (Call::Scan.signature(None), kernel()?);
        match rank {
            0 => self.exchange_fast(signature, Some(send), Some(own_copy(send, receive)?), NOTHING),
            _ => self.merge_fast(signature, kernel, [send, receive]),
        }
    }
}
