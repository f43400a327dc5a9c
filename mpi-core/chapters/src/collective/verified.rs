//! Collectives that fail where their ranks differ in a type, a count or an operation.
//!
//! Each message, post or round carries a checksum of those, so a short call takes no extra step. But a rank chooses its
//! algorithm by its own length and operation, and ranks in different algorithms would never hear of each other. So a
//! call that may take another algorithm than the shortest one of its kind begins with a *probe*: that shortest call.
//!
//! ```text
//! rank 0, 8 B:      the call, checksum A   ──┐
//! rank 1, 1 MiB:    the probe, checksum B  ──┴──> both fail, and rank 1 leaves out the call
//! ```
//!
//! Not all ranks hear of a rooted call. Its probe shows only that those which it reaches have a probe too, and an
//! all-reduce of nothing then compares their checksums.

use mpi_base::{ErrorClass, Result};
use mpi_memory::{Basic, Buffer, Builtin, Reducer};

use super::Collective::{self, *};
use super::algorithm::{allgather, allreduce, alltoall, broadcast, reduce, rooted, scan, shared};
use super::background::Background;
use super::crowded::FOLDED_ANYWHERE;
use super::lazy_board::LazyBoard;
use super::verifier::{FAILED, Verifier, mismatch};
use super::{Blocks, state::State};
use crate::communicator::Communicator;

/// The checksum of the probe of a rooted call. No call has it.
const PROBING: u32 = FAILED - 1;

/// A collective, with what its ranks must agree on. A function that it reduces by never unwinds.
pub struct Verified {
    /// The call.
    pub collective: Collective,
    /// From [`Communicator::checksum`].
    pub checksum: u32,
}

impl Communicator {
    /// The checksum for a digest of a call's arguments. It is zero, for none, if a rank of the job would not verify.
    #[inline(always)]
    pub fn checksum(&self, digest: u64) -> u32 {
        if self.job().host.do_all_verify() { (digest >> 36) as u32 | 1 } else { 0 }
    }

    /// As [`run`](Self::run).
    #[inline(always)]
    pub fn run_verified(&self, verified: &Verified) -> Result<()> {
        let Verified { collective, checksum } = verified;
        if *checksum == 0 {
            return self.run_in_any_way(collective, None);
        }
        // On a board, ranks in different algorithms still read each other's labels.
        let has_board = || self.size() > 2 && self.annexes.find::<State>().and_then(State::whole_board).is_some();
        let may_leave = || matches!(collective, ReduceScatter { .. }) || self.job().host.crowded;
        let stays_on_board = || !may_leave() && !collective.has_function() && has_board();
        if verified.needs_probe(self) && !stays_on_board() {
            return self.run_with_probe(verified);
        }
        self.run_in_any_way(collective, Some(&Verifier::new(*checksum))).map_err(reworded)
    }

    #[inline(never)]
    fn run_in_any_way(&self, collective: &Collective, verifier: Option<&Verifier>) -> Result<()> {
        self.run_with(collective, verifier)
    }

    fn run_with_probe(&self, verified: &Verified) -> Result<()> {
        self.admit(&verified.collective)?;
        for Verified { collective, checksum } in verified.probes(self.size())?.iter().flatten() {
            self.run_in_any_way(collective, Some(&Verifier::new(*checksum))).map_err(reworded)?;
        }
        self.run_in_any_way(&verified.collective, None)
    }
}

/// Each way of finding a mismatch knows only its own part of it.
#[cold]
pub fn reworded(error: mpi_base::Error) -> mpi_base::Error {
    if matches!(error.class(), ErrorClass::NotSame | ErrorClass::Truncate) { mismatch() } else { error }
}

impl Verified {
    /// False only if all calls of its kind that need none take the same algorithm.
    #[inline(always)]
    fn needs_probe(&self, comm: &Communicator) -> bool {
        let (size, job) = (comm.size(), comm.job());
        let leaves_area = |len: usize| job.host.crowded && len.saturating_mul(size) > FOLDED_ANYWHERE;
        let is_long_sum = |len: usize| {
            leaves_area(len) || if size == 2 { len > shared::LONGEST_OF_PAIR } else { len >= allreduce::LONG }
        };
        let is_other = match &self.collective {
            Barrier | Transfers { .. } => false,
            Broadcast { data, .. } => {
                size >= broadcast::MANY_RANKS && data.len() >= broadcast::MANY_RANKS * broadcast::LONG_SHARE
            }
            Gather { own, even, .. } | Scatter { own, even, .. } => {
                *even && size >= rooted::MANY_RANKS && own.as_ref().map_or(0, Buffer::len) > rooted::SHORT_BLOCK
            }
            Allgather { receive, .. } => {
                // The leaders of hosts exchange larger blocks.
                let blocks = if job.has_several_hosts() { 1 } else { size };
                leaves_area(receive.total() / size) || (size > 3 && receive.total() >= blocks * allgather::LONG_BLOCK)
            }
            Alltoall { receive, .. } => receive.even_len().is_some_and(|len| {
                leaves_area(receive.total()) || (size >= alltoall::MANY_RANKS && len > alltoall::SHORT_BLOCK)
            }),
            Reduce { send, receive, reducer, .. } => {
                let len = send.as_ref().or(receive.as_ref()).map_or(0, Buffer::len);
                (size > 2 && reducer.kernel().is_none()) || (size >= reduce::MANY_RANKS && len >= reduce::LONG_OPERAND)
            }
            Allreduce { receive, reducer, .. } => reducer.kernel().is_none() || is_long_sum(receive.len()),
            ReduceScatter { send, reducer, .. } => {
                reducer.kernel().is_none() || is_long_sum(send.len()) || send.len() / size >= reduce::LONG_BLOCK
            }
            Scan { receive, reducer, .. } => {
                (size > 2 && reducer.kernel().is_none()) || scan::is_long(receive.len(), size, comm.is_far())
            }
        };
        is_other && size > 1 && !comm.is_inter() && !comm.spans_jobs()
    }

    /// The calls that come before it. After those it needs no checksum.
    fn probes(&self, size: usize) -> Result<[Option<Self>; 2]> {
        let (nothing, reducer) = (Buffer::EMPTY, Reducer::builtin(Builtin::Sum, Basic::Uint8)?);
        let emptied = |blocks: &Blocks| match blocks.even_len() {
            Some(_) => Blocks::even(Buffer::EMPTY, size),
            None => Blocks::uneven(vec![Buffer::EMPTY; size]),
        };
        let agreement = Allreduce { send: None, receive: Buffer::EMPTY, reducer: reducer.clone() };
        let alone = |collective| Ok([Some(Self { collective, checksum: self.checksum }), None]);
        let rooted = match &self.collective {
            Barrier | Transfers { .. } | Allreduce { .. } => return alone(agreement),
            Allgather { receive, .. } => return alone(Allgather { send: None, receive: emptied(receive) }),
            Alltoall { receive, .. } => {
                return alone(Alltoall { send: Some(emptied(receive)), receive: emptied(receive) });
            }
            ReduceScatter { .. } => {
                let (send, ends) = (Buffer::EMPTY, vec![0; size]);
                return alone(ReduceScatter { send, ends, receive: nothing, in_place: false, reducer });
            }
            &Broadcast { role, .. } => Broadcast { data: nothing, role },
            &Gather { ref blocks, even, role, .. } => {
                Gather { own: Some(nothing), blocks: blocks.as_ref().map(emptied), even, role }
            }
            &Scatter { ref blocks, even, role, .. } => {
                Scatter { own: Some(nothing), blocks: blocks.as_ref().map(emptied), even, role }
            }
            &Reduce { role, .. } => {
                Reduce { send: Some(nothing), receive: role.is_root.then_some(Buffer::EMPTY), reducer, role }
            }
            &Scan { inclusive, .. } => Scan { send: None, receive: nothing, reducer, inclusive },
        };
        Ok([Self { collective: rooted, checksum: PROBING }, Self { collective: agreement, checksum: self.checksum }]
            .map(Some))
    }
}

impl Background for Verified {
    fn collective(&self) -> &Collective {
        &self.collective
    }

    /// The messages between two ranks keep their order, so the probes can share the call's tag.
    async fn proceed(&self, comm: &Communicator, tag: i32, board: Option<&LazyBoard>) -> Result<()> {
        let has_probe = self.checksum != 0 && self.needs_probe(comm);
        let probes = if has_probe { self.probes(comm.size())? } else { [None, None] };
        let call = (&self.collective, if has_probe { 0 } else { self.checksum });
        let mut steps: Vec<_> = probes.iter().flatten().map(|probe| (&probe.collective, probe.checksum)).collect();
        steps.push(call);
        for (collective, checksum) in steps {
            let verifier = (checksum != 0).then(|| Verifier::new(checksum));
            collective.drive(comm, tag, false, board, verifier.as_ref()).await.map_err(reworded)?;
        }
        Ok(())
    }
}
