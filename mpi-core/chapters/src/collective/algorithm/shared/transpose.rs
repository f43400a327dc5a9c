//! An all-to-all of long equal blocks, in [trays](super::trays). Each piece is posted before it is overwritten, so the
//! blocks may be swapped in place.

use mpi_base::Result;
use mpi_fabric::transport::shm::Gauge;

use super::trays::{LEAST_PIECE, Rounds};
use super::{Visit, fit};
use crate::collective::Blocks;
use crate::collective::board::Call;
use crate::collective::lazy_board::MOST_FOLDED;
use crate::collective::team::Team;

/// A GPU takes as long for one piece as for many, so its blocks get a copy on the host. That has at most so many bytes.
const LONGEST: usize = 32 << 20;

/// Whether the blocks that a rank sends go this way. Those that are too short to gauge may take the fast path.
pub(super) fn suits(send: &Blocks) -> bool {
    let size = send.count();
    let is_long = |len: usize| len >= LEAST_PIECE && (size - 1) * len >= Gauge::WORTH_A_TRIAL;
    size <= MOST_FOLDED && send.even_len().is_some_and(is_long) && send.total() <= LONGEST
}

/// With no `send`, the blocks are swapped in place.
pub(super) async fn alltoall(team: &impl Team, send: Option<&Blocks>, receive: &Blocks) -> bool {
    let total = send.unwrap_or(receive).total();
    let Some(mut visit) = Visit::begin(team, Call::Alltoall, 0, total).await else { return false };
    visit.turn = visit.turn.in_another_form();
    let result = Box::pin(visit.transpose(send, receive)).await;
    visit.end(result)
}

fn copy_from_gpu(blocks: &Blocks) -> Result<Option<Blocks>> {
    let whole = blocks.whole().filter(|whole| whole.is_on_gpu());
    whole.map(|whole| Ok(Blocks::even(whole.duplicate()?, blocks.count()))).transpose()
}

impl<T: Team> Visit<'_, T> {
    async fn transpose(&self, send: Option<&Blocks>, receive: &Blocks) -> Result<()> {
        let (sent, received) = (send.map_or(Ok(None), copy_from_gpu)?, copy_from_gpu(receive)?);
        let to = received.as_ref().unwrap_or(receive);
        let from = sent.as_ref().or(send).unwrap_or(to);
        let (len, room) = (from.len_of(0), to.len_of(0));
        let rounds = Rounds::new(self, len, 1);
        let piece = |round, reader| {
            let ((buffer, start, _), bytes) = (from.locate(reader), rounds.piece_of(0..len, round));
            (buffer, start + bytes.start, bytes.len())
        };
        let take = |round| {
            let bytes = rounds.piece_of(0..len.min(room), round);
            for writer in rounds.others() {
                let (buffer, start, _) = to.locate(writer);
                rounds.piece_from(writer, round, bytes.len()).deliver(buffer, start + bytes.start, true);
            }
        };
        rounds.run(len, piece, take).await?;
        if let Some((copy, whole)) = received.as_ref().and_then(Blocks::whole).zip(receive.whole()) {
            copy.copy_to(whole);
        }
        fit(self.team.checksum(), len, room)
    }
}
