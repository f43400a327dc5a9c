//! The collectives of two ranks, for contiguous buffers and in few instructions. They send what [`pair`](super::pair)
//! would, so each rank may come either way. With `None` nothing has happened.

use mpi_base::Result;
use mpi_engine::{ContextOffset, Envelope, Landing, Merging, OwnedRequest};
use mpi_memory::{Buffer, Contiguous, Kernel};

use super::algorithm::allreduce::LONGEST_EXCHANGED;
use super::algorithm::shared::LONGEST_OF_PAIR;
use super::board::{Call, Part};
use super::comm_team::CommTeam;
use super::own_part::{copy_unless_in_place, make_own_copy, own_copy};
use super::pace::Pace;
use super::team::Team;
use crate::communicator::Communicator;

const NOTHING: Option<Buffer> = None;

impl Communicator {
    /// A call that only starts needs no task: all that is left of it is a receive, so that is its request.
    #[inline(always)]
    fn exchange_fast(
        &self,
        pace: Pace<'_>,
        (call, root): (Call, Option<usize>),
        data: Option<Contiguous>,
        own: Option<[Contiguous; 2]>,
        landing: Option<impl Landing>,
    ) -> Option<Result<OwnedRequest>> {
        let state = self.collectives();
        if let (Pace::Wait, Some(data), Some(landing)) = (pace, data, &landing)
            && let Some(done) = self.offer_swap(state, call, (data, own), landing)
        {
            return Some(done.map(|()| OwnedRequest::COMPLETE));
        }
        let route = self.route_across().filter(|_| self.condition().is_sound())?;
        let (rank, tag) = (self.rank(), pace.peek_tag(state, call.signature(root))?);
        if let Some(data) = data {
            let to = route.to(1 - rank, ContextOffset::Collective, rank, tag);
            self.engine().send_at_once(to, data)?;
        }
        pace.count_call(state);
        make_own_copy(own);
        self.count_sends(state, landing.is_none());
        let Some(landing) = landing else { return Some(Ok(OwnedRequest::COMPLETE)) };
        let pattern = self.pattern_of_other(tag);
        Some(match pace {
            Pace::Start(_) | Pace::Restart(_) => self.start_receive_from_other(pattern, &landing),
            Pace::Wait if self.engine().receive_fast(pattern, &landing, 1).is_some() => Ok(OwnedRequest::COMPLETE),
            Pace::Wait => self.receive_from_other(tag, &landing).map(|()| OwnedRequest::COMPLETE),
        })
    }

    #[inline(never)]
    fn start_receive_from_other(&self, pattern: Envelope, landing: &impl Landing) -> Result<OwnedRequest> {
        self.engine().receive(pattern, landing.to_target())
    }

    #[inline(never)]
    fn receive_from_other(&self, tag: i32, landing: &impl Landing) -> Result<()> {
        let team = CommTeam::within(self, tag)?.blocking(true);
        team.finish(team.start_receive(1 - self.rank(), landing.to_target()));
        team.verdict()
    }

    #[inline(always)]
    pub(super) fn start_barrier_as_pair(&self, pace: Pace<'_>) -> Option<Result<OwnedRequest>> {
        let purpose = (Call::Barrier, None);
        self.exchange_fast(pace, purpose, Some(Contiguous::EMPTY), None, Some(Buffer::EMPTY))
    }

    #[inline(always)]
    pub(super) fn broadcast_as_pair(
        &self,
        pace: Pace<'_>,
        data: Contiguous,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let (sent, into) = if self.rank() == root { (Some(data), None) } else { (None, Some(Buffer::from(data))) };
        self.exchange_fast(pace, (Call::Broadcast, Some(root)), sent, None, into)
    }

    /// Only the root has `places`, and only it may have nothing to `send`.
    #[inline(always)]
    pub(super) fn gather_as_pair(
        &self,
        pace: Pace<'_>,
        send: Option<Contiguous>,
        places: Option<[Contiguous; 2]>,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let purpose = (Call::Gather, Some(root));
        let Some(places) = places else { return self.exchange_fast(pace, purpose, send, None, NOTHING) };
        let own = copy_unless_in_place(send, places[root % 2])?;
        self.exchange_fast(pace, purpose, None, own, Some(Buffer::from(places[1 - root % 2])))
    }

    /// Only the root has `blocks`, and only it may have nothing to `receive`.
    #[inline(always)]
    pub(super) fn scatter_as_pair(
        &self,
        pace: Pace<'_>,
        blocks: Option<[Contiguous; 2]>,
        receive: Option<Contiguous>,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let purpose = (Call::Scatter, Some(root));
        let Some(blocks) = blocks else {
            return self.exchange_fast(pace, purpose, None, None, receive.map(Buffer::from));
        };
        self.exchange_fast(
            pace,
            purpose,
            Some(blocks[1 - root % 2]),
            copy_unless_in_place(blocks[root % 2], receive)?,
            NOTHING,
        )
    }

    /// With nothing to `send`, this rank's block is in place.
    #[inline(always)]
    pub(super) fn allgather_as_pair(
        &self,
        pace: Pace<'_>,
        send: Option<Contiguous>,
        places: [Contiguous; 2],
    ) -> Option<Result<OwnedRequest>> {
        let [own, other] = [self.rank() % 2, 1 - self.rank() % 2].map(|rank| places[rank]);
        let (data, copy) = (send.unwrap_or(own), copy_unless_in_place(send, own)?);
        self.exchange_fast(pace, (Call::Allgather, None), Some(data), copy, Some(Buffer::from(other)))
    }

    /// With no `blocks` they are swapped in place, which the general path does with no message if they are empty.
    #[inline(always)]
    pub(super) fn alltoall_as_pair(
        &self,
        pace: Pace<'_>,
        blocks: Option<[Contiguous; 2]>,
        places: [Contiguous; 2],
    ) -> Option<Result<OwnedRequest>> {
        let (rank, other) = (self.rank() % 2, 1 - self.rank() % 2);
        let (data, own) = match blocks {
            Some(blocks) => (blocks[other], Some(own_copy(blocks[rank], places[rank])?)),
            None => (Some(places[other]).filter(|block| block.len() > 0)?, None),
        };
        self.exchange_fast(pace, (Call::Alltoall, None), Some(data), own, Some(Buffer::from(places[other])))
    }

    /// Sends any `data`, and combines what comes with `local` into `out`, which is as long. It lies apart, or is `local`.
    #[inline(always)]
    fn merge_fast(
        &self,
        pace: Pace<'_>,
        purpose: (Call, Option<usize>),
        data: Option<Contiguous>,
        kernel: Kernel,
        [local, out]: [Contiguous; 2],
    ) -> Option<Result<OwnedRequest>> {
        kernel.unit.is_power_of_two().then_some(())?;
        self.exchange_fast(pace, purpose, data, None, Some(Merging::new(kernel, local, out, self.rank() == 1)))
    }

    /// Only the root has something to `receive`.
    #[inline(always)]
    pub(super) fn reduce_as_pair(
        &self,
        pace: Pace<'_>,
        send: Contiguous,
        receive: Option<Contiguous>,
        kernel: Kernel,
        root: usize,
    ) -> Option<Result<OwnedRequest>> {
        let purpose = (Call::Reduce, Some(root));
        match receive {
            Some(receive) => self.merge_fast(pace, purpose, None, kernel, [send, receive]),
            None => self.exchange_fast(pace, purpose, Some(send), None, NOTHING),
        }
    }

    /// For a length that neither a board nor shares would take.
    #[inline(always)]
    pub(super) fn allreduce_as_pair(
        &self,
        pace: Pace<'_>,
        buffers: [Contiguous; 2],
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let suits = self.is_pair() && (LONGEST_OF_PAIR + 1..=LONGEST_EXCHANGED).contains(&buffers[0].len());
        suits.then(|| self.allreduce_by_message(pace, buffers, kernel))?
    }

    #[inline(never)]
    pub(super) fn allreduce_by_message(
        &self,
        pace: Pace<'_>,
        [send, receive]: [Contiguous; 2],
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        self.merge_fast(pace, (Call::Allreduce, None), Some(send), kernel, [send, receive])
    }

    /// `input` has the blocks of both ranks. The place of this rank's lies apart from that, or at its start.
    #[inline(always)]
    pub(super) fn reduce_scatter_as_pair(
        &self,
        pace: Pace<'_>,
        [input, out]: [Contiguous; 2],
        kernel: Kernel,
    ) -> Option<Result<OwnedRequest>> {
        let (rank, rest) = (self.rank() % 2, input.len().checked_sub(out.len())?);
        (rank == 0 || out.len() <= rest || out.address() != input.address()).then_some(())?;
        let (input, cut) = (Part::from(input), if rank == 0 { out.len() } else { rest });
        let blocks = [input.slice(0, cut), input.rest(cut)].map(Part::bytes);
        self.merge_fast(pace, (Call::ReduceScatter, None), Some(blocks[1 - rank]), kernel, [blocks[rank], out])
    }

    /// The first rank has an `output` only if the scan is `inclusive`.
    #[inline(always)]
    pub(super) fn scan_as_pair(
        &self,
        pace: Pace<'_>,
        (input, output): (Contiguous, Option<Contiguous>),
        kernel: Kernel,
        inclusive: bool,
    ) -> Option<Result<OwnedRequest>> {
        let purpose = (Call::Scan, None);
        if self.rank() == 0 {
            let own = copy_unless_in_place(input, output.filter(|output| output.address() != input.address()))?;
            return self.exchange_fast(pace, purpose, Some(input), own, NOTHING);
        }
        match inclusive {
            true => self.merge_fast(pace, purpose, None, kernel, [input, output?]),
            false => self.exchange_fast(pace, purpose, None, None, Some(Buffer::from(output?))),
        }
    }
}
