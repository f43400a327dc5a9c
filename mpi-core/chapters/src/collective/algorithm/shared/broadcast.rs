//! A broadcast on a board. The root copies each piece in once, while the others copy the last one out.
//!
//! With several levels, the leaders of the top read from the root, and each leader posts the piece again for its own
//! groups. So a piece crosses into each cache once.

use std::iter::once;

use mpi_base::Result;
use mpi_memory::Buffer;

use super::{Visit, fit, piece_len, steps_for};
use crate::collective::board::{Call, Part, SLOT};
use crate::collective::team::Team;

pub(crate) async fn broadcast(team: &impl Team, data: &Buffer, root: usize) -> bool {
    let Some(visit) = Visit::begin(team, Call::Broadcast, root, data.len()).await else { return false };
    let result = if team.rank() == root { visit.post_pieces(data).await } else { visit.relay(data, root).await };
    visit.end(result)
}

impl<T: Team> Visit<'_, T> {
    async fn post_pieces(&self, data: &Buffer) -> Result<()> {
        for step in 0..steps_for(data.len()) {
            self.turn.advance(step);
            let fill = |slot: Part<'_>, stores| {
                slot.fill_from(data, step * SLOT, stores);
                (0..self.team.size()).into()
            };
            self.post(step, [piece_len(data.len(), step), data.len()], true, fill).await?;
        }
        Ok(())
    }

    /// It goes by the root's length, so a buffer that is too short stops nobody else.
    async fn relay(&self, data: &Buffer, root: usize) -> Result<()> {
        let (source, followers) = self.plan.tree.relay(self.team.rank(), root);
        let (mut step, mut total) = (0, 0);
        while step < steps_for(total) {
            self.turn.advance(step);
            let posts = self.await_posts(step, once(source)).await?;
            total = posts.total(source)?;
            let piece = posts.part(source, piece_len(total, step));
            if let Some(followers) = followers.clone() {
                self.post_copy(step, piece, total, followers).await?;
            }
            let start = data.len().min(step * SLOT);
            piece.slice(0, piece.len().min(data.len() - start)).deliver_to(data, start);
            step += 1;
        }
        fit(self.team.checksum(), total, data.len())
    }
}
