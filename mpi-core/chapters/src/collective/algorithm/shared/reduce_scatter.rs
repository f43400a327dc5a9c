//! A long reduce-scatter on a board, with a predefined operation. Buffers are contiguous, and lie apart.
//!
//! In each [round](super::trays) a rank hands every other the next piece of that one's block, and folds the pieces of its
//! own. So a byte is copied in once, and is combined where it lies.

use std::ops::Range;

use mpi_memory::{Buffer, Reducer};

use super::Visit;
use super::shares::grain;
use super::trays::Rounds;
use crate::collective::board::{Call, Part};
use crate::collective::fold::Fold;
use crate::collective::team::Team;

/// Every round waits for the rank that has most to fold, so the longest block may be only so many times the mean.
const MOST_UNEVEN: usize = 4;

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
    let rounds = Rounds::new(&visit, input.len(), grain(Some(kernel)));
    let (rank, block) = (team.rank(), block_range(ends, team.rank()));
    let (fold, spare) = (Fold::of_runs(rank, team.size()), visit.turn.spare());
    let piece = |round, owner| {
        let piece = rounds.piece_of(block_range(ends, owner), round);
        (input, piece.start, piece.len())
    };
    let take = |round| {
        let own = rounds.piece_of(block.clone(), round);
        let out = Part::of(output).slice(own.start - block.start, own.len());
        rounds.claim_pieces(round, own.len());
        let operand = |writer, done| match writer == rank {
            true => Part::of(input).rest(own.start + done),
            false => rounds.piece_from(writer, round, own.len()).rest(done),
        };
        fold.apply(kernel, operand, spare, out);
    };
    let result = rounds.run(longest, piece, take).await;
    visit.end(result)
}
