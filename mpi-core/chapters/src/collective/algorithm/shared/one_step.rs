//! Reductions of few short operands on a board: all post, and whoever needs a result folds them. Buffers are contiguous, and
//! the output may be the input.

use std::ops::{Range, RangeInclusive};

use mpi_base::Result;
use mpi_fabric::host::FEW_RANKS;
use mpi_memory::{Buffer, Kernel, Reducer};

use super::Visit;
use crate::collective::board::{Call, Part, SLOT, Turn};
use crate::collective::fold::{FOLDED_AT_ONCE, Fold};
use crate::collective::lazy_board::PlannedBoard;
use crate::collective::team::Team;

/// Up to this many bytes of operands, a rank folds them all itself sooner than it could get shares from others.
pub(super) const FOLDED_BY_EACH: usize = 4 << 10;
/// The same where ranks share CPUs, so that a second step waits for all to have run again.
const FOLDED_BY_EACH_IN_CROWD: usize = 128 << 10;
/// Among so many ranks, a user's function takes the board. Two only [offer](crate::collective::fast_swap) their operands there.
const RANKS_FOR_FUNCTION: RangeInclusive<usize> = 3..=FEW_RANKS;

const _: () = assert!(2 * super::LONGEST_OF_PAIR <= FOLDED_BY_EACH);

/// Which ranks get a result, and of which operands.
#[derive(Clone, Copy)]
pub(crate) enum Reduction {
    ForAll,
    ForRoot(usize),
    /// Each gets that of the ranks below it, and of itself if the scan is inclusive.
    Scan {
        inclusive: bool,
    },
}

impl Reduction {
    /// With its root, or zero.
    #[inline(always)]
    pub fn call(self) -> (Call, usize) {
        match self {
            Self::ForAll => (Call::Allreduce, 0),
            Self::ForRoot(root) => (Call::Reduce, root),
            Self::Scan { .. } => (Call::Scan, 0),
        }
    }

    /// Who reads the operand of a rank.
    #[inline(always)]
    pub fn readers(self, rank: usize, size: usize) -> Range<usize> {
        match self {
            Self::ForAll => 0..size,
            Self::ForRoot(root) => root..root + usize::from(root != rank),
            Self::Scan { .. } => rank + 1..size,
        }
    }

    /// How this rank comes by its result, if it gets one.
    #[inline(always)]
    pub fn fold(self, plan: &PlannedBoard, rank: usize) -> Option<&Fold> {
        match self {
            Self::ForRoot(root) if root != rank => None,
            Self::ForAll | Self::ForRoot(_) => Some(&plan.tree.top().fold),
            Self::Scan { inclusive } => plan.prefixes[usize::from(inclusive)].as_ref(),
        }
    }
}

/// Whether so many operands are folded in one step. Where ranks share CPUs, a root folds as much as they can post.
#[inline(always)]
pub(crate) fn is_one_step(call: Call, operands: usize, len: usize, is_crowded: bool) -> bool {
    len * operands <= FOLDED_BY_EACH
        || (is_crowded && len <= SLOT && (call.has_root() || len * operands <= FOLDED_BY_EACH_IN_CROWD))
}

/// The same for a user's function, which otherwise goes by messages. Those spread its calls over the ranks.
#[inline(always)]
pub(crate) fn suits_function(call: Call, size: usize, len: usize) -> bool {
    RANKS_FOR_FUNCTION.contains(&size) && is_one_step(call, size, len, false)
}

/// The posts that a fold takes. This rank's input stands for its post, which another core has by now.
#[inline(always)]
fn operands<'a>(
    fold: &Fold,
    turn: &Turn<'a>,
    rank: usize,
    input: Part<'a>,
) -> impl Iterator<Item = Part<'a>> + Clone + use<'a> {
    let posts = turn.posts(0).parts(0..fold.operands(), input.len());
    posts.enumerate().map(move |(other, post)| if other == rank { input } else { post })
}

/// Folds those by a predefined operation.
#[inline(never)]
pub(crate) fn fold_posts(fold: &Fold, turn: &Turn<'_>, kernel: Kernel, rank: usize, [input, output]: [Part<'_>; 2]) {
    let (posts, len) = (turn.posts(0), input.len());
    if len <= FOLDED_AT_ONCE {
        fold.apply_to_short(kernel, operands(fold, turn, rank, input), turn.spare(), output.slice(0, len));
    } else {
        let rest = |other, done| if other == rank { input } else { posts.part(other, len) }.rest(done);
        fold.apply(kernel, rest, turn.spare(), output.slice(0, len));
    }
}

/// The same by a user's function.
#[inline(never)]
pub(crate) fn fold_posts_by(
    fold: &Fold,
    turn: &Turn<'_>,
    reducer: &Reducer,
    rank: usize,
    [input, output]: [Part<'_>; 2],
) -> Result<()> {
    fold.apply_function(reducer, operands(fold, turn, rank, input), turn.spare(), output.slice(0, input.len()))
}

impl<'a, T: Team> Visit<'a, T> {
    /// Posts the input. A rank that gets a result waits for its operands, and gives their fold.
    #[inline(always)]
    async fn post_operand(&self, reduction: Reduction, input: Part<'_>) -> Result<Option<&'a Fold>> {
        let (rank, size, len) = (self.team.rank(), self.team.size(), input.len());
        let readers = reduction.readers(rank, size);
        if !readers.is_empty() {
            input.copy_to(self.claim(0, len).await?);
            self.turn.publish(0, [len; 2], readers.into());
        }
        let Some(fold) = reduction.fold(self.plan, rank) else { return Ok(None) };
        self.await_alike(0, 0..fold.operands(), len).await?;
        if fold.operands() == size {
            self.turn.note_all_at(0);
        }
        Ok(Some(fold))
    }

    /// A barrier has no kernel.
    #[inline(always)]
    pub(super) async fn fold_in_one_step(
        &self,
        reduction: Reduction,
        kernel: Option<Kernel>,
        (input, output): (Part<'_>, Option<Part<'_>>),
    ) -> Result<()> {
        if let (Some(fold), Some(kernel), Some(output)) = (self.post_operand(reduction, input).await?, kernel, output) {
            fold_posts(fold, &self.turn, kernel, self.team.rank(), [input, output]);
        }
        Ok(())
    }
}

/// A whole call with a user's function, if that suits. A task would never end its turn if the function threw, so it takes none.
pub(super) async fn by_function(
    team: &impl Team,
    reduction: Reduction,
    reducer: &Reducer,
    (input, output): (&Buffer, Option<&Buffer>),
) -> bool {
    let (call, root) = reduction.call();
    if !team.blocks() || !RANKS_FOR_FUNCTION.contains(&team.size()) {
        return false;
    }
    let Some(visit) = Visit::begin(team, call, root, input.len()).await else { return false };
    if !suits_function(call, team.size(), input.len()) {
        // A rank with less room waits here, and so learns of the mistake. This one need wait for nobody.
        let shown = visit.post_length(input.len(), reduction.readers(team.rank(), team.size()).into()).await;
        return !visit.hand_over(shown);
    }
    let result = match (visit.post_operand(reduction, Part::of(input)).await, output) {
        (Ok(Some(fold)), Some(output)) => {
            fold_posts_by(fold, &visit.turn, reducer, team.rank(), [input, output].map(Part::of))
        }
        (posted, _) => posted.map(drop),
    };
    visit.end(result)
}
