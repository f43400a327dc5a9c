//! A long reduce-scatter on a board, with a predefined operation. Buffers are contiguous, and lie apart.
//!
//! In each step a rank posts the next piece of every other rank's block, and folds the pieces of its own. So a byte is
//! copied in once, and is combined where it lies.
//!
//! ```text
//! rank 1 of 4:   │ for rank 2 │ for rank 3 │ for rank 0 │     one slot
//! ```

use std::ops::Range;

use mpi_base::Result;
use mpi_memory::{Buffer, Kernel, Reducer};

use super::exchange::blocks_before;
use super::reduce::grain;
use super::{AHEAD, Visit};
use crate::collective::board::{Call, Part, SLOT};
use crate::collective::fold::Fold;
use crate::collective::team::Team;

/// Every step takes a whole slot, so the longest block may be only so many times the mean.
const MOST_UNEVEN: usize = 4;

/// How the blocks of the input are cut into pieces.
#[derive(Clone, Copy)]
struct Pieces<'a> {
    ends: &'a [usize],
    /// The room that each has in a slot.
    width: usize,
}

impl Pieces<'_> {
    /// The bytes of the input that a rank folds in a step.
    fn of(self, rank: usize, step: usize) -> Range<usize> {
        let Range { start, end } = block_range(self.ends, rank);
        end.min(start + step * self.width)..end.min(start + (step + 1) * self.width)
    }
}

/// Where the block of a rank lies in the input.
pub(crate) fn block_range(ends: &[usize], rank: usize) -> Range<usize> {
    rank.checked_sub(1).map_or(0, |before| ends[before])..ends[rank]
}

/// The block of each rank in `input` ends where `ends` says.
pub(crate) async fn reduce_scatter(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    ends: &[usize],
    output: &Buffer,
) -> bool {
    let longest = (0..team.size()).map(|rank| block_range(ends, rank).len()).max().unwrap_or(0);
    let Some(kernel) = reducer.kernel().filter(|_| longest <= MOST_UNEVEN * input.len() / team.size()) else {
        return false;
    };
    let Some(visit) = Visit::begin(team, Call::ReduceScatter, 0, input.len()).await else { return false };
    let grain = grain(Some(kernel));
    let width = (SLOT / (team.size() - 1) / grain * grain).min(longest.next_multiple_of(grain).max(grain));
    let (pieces, steps) = (Pieces { ends, width }, longest.div_ceil(width));
    let result = visit.reduce_blocks(kernel, pieces, steps, [Part::of(input), Part::of(output)]).await;
    visit.end(result)
}

impl<T: Team> Visit<'_, T> {
    async fn reduce_blocks(
        &self,
        kernel: Kernel,
        pieces: Pieces<'_>,
        steps: usize,
        [input, output]: [Part<'_>; 2],
    ) -> Result<()> {
        let (rank, size) = (self.team.rank(), self.team.size());
        let (fold, len, mut posted) = (Fold::of_runs(rank, size), (size - 1) * pieces.width, 0);
        for step in 0..steps {
            while posted < steps.min(step + 1 + AHEAD) {
                self.post_pieces_of_blocks(pieces, posted, input).await?;
                posted += 1;
            }
            let (own, posts) = (pieces.of(rank, step), self.await_posts(step, 0..size).await?);
            posts.require_total(0..size, input.len())?;
            self.turn.note_all_at(step.saturating_sub(AHEAD));
            let (out, mut done) = (output.slice(own.start - pieces.of(rank, 0).start, own.len()), 0);
            while done < own.len() {
                let operand = |writer| match writer == rank {
                    true => input.rest(own.start + done),
                    false => posts.part(writer, len).rest(blocks_before([rank, size], writer) * pieces.width + done),
                };
                done += fold.apply(kernel, operand, self.turn.spare(), out.rest(done));
            }
            self.turn.advance(step + 1);
        }
        Ok(())
    }

    async fn post_pieces_of_blocks(&self, pieces: Pieces<'_>, step: usize, input: Part<'_>) -> Result<()> {
        let (rank, size) = (self.team.rank(), self.team.size());
        let fill = |slot: Part<'_>, stores| {
            for (index, owner) in (rank + 1..size).chain(0..rank).enumerate() {
                let piece = pieces.of(owner, step);
                slot.slice(index * pieces.width, piece.len()).fill_from(&input.buffer(), piece.start, stores);
            }
            (0..size).into()
        };
        self.post(step, [(size - 1) * pieces.width, input.len()], true, fill).await
    }
}
