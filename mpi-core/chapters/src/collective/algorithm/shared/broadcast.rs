//! A broadcast on a board. The root copies each piece in once, while the others copy the last one out.
//!
//! With several levels, the leaders of the top read from the root, and each leader posts the piece again for its own
//! groups. So a piece crosses into each cache once.

use std::iter::once;
use std::ops::Range;

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{Visit, fit};
use crate::collective::board::{Call, LINE, Part, SLOT};
use crate::collective::team::Team;

/// Data of up to this many bytes takes one step.
pub(crate) const LEAST_PIECE: usize = 4 << 10;
/// Data that fills few slots is cut into so many pieces, so that its readers begin before the root has ended. With more,
/// the next broadcast would have to wait for the last of them.
const PIECES: usize = 3;

/// The bytes of some data that go in a step.
fn piece_of(total: usize, step: usize) -> Range<usize> {
    let len = total.div_ceil(PIECES).next_multiple_of(LINE).clamp(LEAST_PIECE, SLOT);
    total.min(step * len)..total.min((step + 1) * len)
}

/// Even no data takes a step.
fn has_step(total: usize, step: usize) -> bool {
    step == 0 || !piece_of(total, step).is_empty()
}

pub(crate) async fn broadcast(team: &impl Team, data: &Buffer, root: usize) -> bool {
    let Some(visit) = Visit::begin(team, Call::Broadcast, root, data.len()).await else { return false };
    let result = if team.rank() == root { visit.post_pieces(data).await } else { visit.relay(data, root).await };
    visit.end(result)
}

impl<T: Team> Visit<'_, T> {
    async fn post_pieces(&self, data: &Buffer) -> Result<()> {
        for step in (0..).take_while(|&step| has_step(data.len(), step)) {
            self.turn.advance(step);
            let bytes = piece_of(data.len(), step);
            let fill = |slot: Part<'_>, stores| {
                slot.fill_from(data, bytes.start, stores);
                (0..self.team.size()).into()
            };
            self.post(step, [bytes.len(), data.len()], true, fill).await?;
        }
        Ok(())
    }

    /// It goes by the root's length, so a buffer that is too short stops nobody else.
    async fn relay(&self, data: &Buffer, root: usize) -> Result<()> {
        let (source, followers) = self.plan.tree.relay(self.team.rank(), root);
        let (mut step, mut total) = (0, 0);
        while has_step(total, step) {
            self.turn.advance(step);
            let posts = self.await_posts(step, once(source)).await?;
            total = posts.total(source)?;
            self.turn.note_present(source);
            let bytes = piece_of(total, step);
            let piece = posts.part(source, bytes.len());
            if let Some(followers) = followers.clone() {
                self.post_copy(step, piece, total, followers).await?;
            }
            let start = data.len().min(bytes.start);
            piece.slice(0, piece.len().min(data.len() - start)).deliver_to(data, start);
            step += 1;
        }
        fit(self.team.checksum(), total, data.len())
    }
}
