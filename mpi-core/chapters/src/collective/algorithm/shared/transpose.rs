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

pub(super) async fn alltoall(team: &impl Team, send: &Blocks, receive: &Blocks) -> bool {
    let Some(mut visit) = Visit::begin(team, Call::Alltoall, 0, send.total()).await else { return false };
    visit.turn = visit.turn.in_another_form();
    let result = visit.transpose(send, receive).await;
    visit.end(result)
}

fn copy_from_gpu(blocks: &Blocks) -> Result<Option<Blocks>> {
    let whole = blocks.whole().filter(|whole| whole.is_on_gpu());
    whole.map(|whole| Ok(Blocks::even(whole.duplicate()?, blocks.count()))).transpose()
}

impl<T: Team> Visit<'_, T> {
    async fn transpose(&self, send: &Blocks, receive: &Blocks) -> Result<()> {
        let (len, room) = (send.len_of(0), receive.len_of(0));
        let (sent, received) = (copy_from_gpu(send)?, copy_from_gpu(receive)?);
        let (from, to, rounds) =
            (sent.as_ref().unwrap_or(send), received.as_ref().unwrap_or(receive), Rounds::new(self, len));
        let bytes = |round: usize, end: usize| end.min(round * rounds.room)..end.min((round + 1) * rounds.room);
        let piece = |round, reader| {
            let ((buffer, start, _), bytes) = (from.locate(reader), bytes(round, len));
            (buffer, start + bytes.start, bytes.len())
        };
        let take = |round| {
            let bytes = bytes(round, len.min(room));
            for writer in rounds.others() {
                let (buffer, start, _) = to.locate(writer);
                rounds.piece_from(writer, round, bytes.len()).deliver(buffer, start + bytes.start, true);
            }
        };
        rounds.run(len.div_ceil(rounds.room), piece, take).await?;
        if let Some((copy, whole)) = received.as_ref().and_then(Blocks::whole).zip(receive.whole()) {
            copy.copy_to(whole);
        }
        fit(self.team.checksum(), len, room)
    }
}
