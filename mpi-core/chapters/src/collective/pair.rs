//! The collectives of two ranks, which come down to one message each way at most. So they need no algorithm, and
//! take the paths of a send and a receive.

use std::sync::atomic::Ordering::Relaxed;

use mpi_base::Result;
use mpi_base::settings::{self, Collectives};
use mpi_engine::{OwnedRequest, Target, wait};
use mpi_memory::Buffer;

use super::Collective::{self, *};
use super::algorithm::copy_own;
use super::comm_team::{CommTeam, make_progress_in_turn};
use super::state::State;
use super::team::{Team, merging};
use super::verifier::Verifier;
use super::{Lifetime, count};
use crate::communicator::Communicator;

/// So much of a long own part is copied between two rounds of progress, each of which sends a chunk.
const OWN_PIECE: usize = 64 << 10;

/// A collective of two ranks that has begun.
pub(super) struct Exchange {
    sending: OwnedRequest,
    receiving: OwnedRequest,
    /// How the copy of this rank's own part has gone.
    own: Result<()>,
}

/// Whether an own part is so long that the other rank would run out of work while it is copied.
fn is_copied_in_pieces([from, to]: &[&Buffer; 2]) -> bool {
    (8 * OWN_PIECE + 1..=to.len()).contains(&from.len()) && !from.is(to) && !from.is_on_gpu() && !to.is_on_gpu()
}

impl Exchange {
    /// It copies the `own` part while the data is on its way.
    fn start(team: &CommTeam<'_>, data: Option<&Buffer>, own: Option<[&Buffer; 2]>, target: Option<Target>) -> Self {
        let other = 1 - team.rank();
        let sending = data.map_or(OwnedRequest::COMPLETE, |data| team.start_send(other, data));
        if let Some([from, to]) = own.filter(|own| team.blocks() && !sending.has_ended() && is_copied_in_pieces(own)) {
            let receiving = target.map_or(OwnedRequest::COMPLETE, |target| team.start_receive(other, target));
            for start in (0..from.len()).step_by(OWN_PIECE) {
                wait::progress(team.engine());
                let len = OWN_PIECE.min(from.len() - start);
                from.slice(start, len).copy_to(&to.slice(start, len));
            }
            return Self { sending, receiving, own: Ok(()) };
        }
        let own = own.map_or(Ok(()), |[from, to]| copy_own(from, to));
        let receiving = target.map_or(OwnedRequest::COMPLETE, |target| team.receive_or_start(other, target));
        Self { sending, receiving, own }
    }

    pub async fn finish(self, team: &CommTeam<'_>) -> Result<()> {
        team.wait(self.receiving).await;
        team.wait(self.sending).await;
        self.own
    }
}

impl Communicator {
    /// Whether its collectives go this way.
    #[inline(always)]
    pub(super) fn is_pair(&self) -> bool {
        // Ranks that share a crowded host do better in an area. The other rank knows as much only if it is on this host.
        let has_area = || self.job().host.crowded && self.is_near();
        self.size() == 2 && !self.is_inter() && !has_area() && settings::collectives() == Collectives::Chosen
    }

    /// Has a rank make progress once several calls in a row have had it only send. Sooner, that would take in the message of
    /// its next call as unexpected.
    #[inline(always)]
    pub(super) fn count_sends(&self, state: &State, only_sends: bool) {
        let sends = &state.sends_in_a_row;
        match only_sends {
            true => make_progress_in_turn(self, u64::from(count(sends)) + 1),
            false => sends.store(0, Relaxed),
        }
    }

    /// With `None` nothing has happened. The other rank may still have come this way, since the algorithms of a
    /// reduction send the same message.
    #[inline(always)]
    pub(super) fn run_as_pair(&self, collective: &Collective, verifier: Option<&Verifier>) -> Option<Result<()>> {
        // A blocking barrier takes the board.
        (!matches!(collective, Barrier)).then_some(())?;
        self.as_pair(collective, |data, own, target| {
            let (tag, only_sends) = (self.tag_for(collective, Lifetime::Call), target.is_none());
            let team = CommTeam::within(self, tag)?.blocking(true).verified(verifier);
            let Exchange { sending, receiving, own } = Exchange::start(&team, data, own, target);
            team.finish(receiving);
            team.finish(sending);
            self.count_sends(self.collectives(), only_sends);
            own.and(team.verdict())
        })
    }

    /// The same for a task.
    pub(super) fn start_as_pair(&self, collective: &Collective, team: &CommTeam<'_>) -> Option<Exchange> {
        self.as_pair(collective, |data, own, target| Exchange::start(team, data, own, target))
    }

    /// Tells `act` what to send, the own part and its place, and where to receive.
    #[inline(always)]
    fn as_pair<R>(
        &self,
        collective: &Collective,
        act: impl Fn(Option<&Buffer>, Option<[&Buffer; 2]>, Option<Target>) -> R,
    ) -> Option<R> {
        if !self.is_pair() {
            return None;
        }
        let (rank, other) = (self.rank(), 1 - self.rank());
        let exchange = |data: Option<&Buffer>, own: Option<[&Buffer; 2]>, into: Option<Buffer>| {
            act(data, own, into.map(Target::from))
        };
        Some(match collective {
            Barrier => exchange(Some(&Buffer::EMPTY), None, Some(Buffer::EMPTY)),
            Broadcast { data, role } if role.is_root => exchange(Some(data), None, None),
            Broadcast { data, .. } | Scatter { own: Some(data), blocks: None, .. } => {
                exchange(None, None, Some(data.clone()))
            }
            Gather { own: Some(data), blocks: None, .. } | Reduce { send: Some(data), receive: None, .. } => {
                exchange(Some(data), None, None)
            }
            Gather { own, blocks: Some(blocks), .. } => {
                exchange(None, own.as_ref().zip(Some(&blocks.block(rank))).map(Into::into), Some(blocks.block(other)))
            }
            Scatter { own, blocks: Some(blocks), .. } => {
                exchange(Some(&blocks.block(other)), Some(&blocks.block(rank)).zip(own.as_ref()).map(Into::into), None)
            }
            Allgather { send, receive } => {
                let place = receive.block(rank);
                let own = send.as_ref().unwrap_or(&place);
                exchange(Some(own), Some([own, &place]), Some(receive.block(other)))
            }
            Alltoall { send: Some(send), receive } => exchange(
                Some(&send.block(other)),
                Some([&send.block(rank), &receive.block(rank)]),
                Some(receive.block(other)),
            ),
            Scan { send, receive, inclusive, .. } if rank == 0 => {
                let input = send.as_ref().unwrap_or(receive);
                exchange(Some(input), inclusive.then_some([input, receive]), None)
            }
            Scan { receive, inclusive: false, .. } => exchange(None, None, Some(receive.clone())),
            Reduce { send, receive: Some(receive), reducer, .. } | Scan { send, receive, reducer, .. } => {
                let target = merging(reducer, send.as_ref().unwrap_or(receive), receive, rank == 1)?;
                act(None, None, Some(target))
            }
            _ => return None,
        })
    }
}
