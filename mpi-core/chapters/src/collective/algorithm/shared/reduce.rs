//! Barriers, reduces and all-reduces on a board. Buffers are contiguous, and the output may be the input.
//!
//! Few short operands take [one step](super::one_step). Any others need a predefined operation, and go a slot
//! at a time up the tree and down again. The partial result of a group is spread over its ranks in *shares*, so all
//! fold at once, and each level moves only a fraction of the bytes of the one below:
//!
//! ```text
//! step 0    each posts its piece                        ████████  ████████  ████████  ████████
//! step 1    folds its share of its group's              ████      ····████  ████      ····████
//! step 2    folds its share of the top's                ██        ··██      ····██    ······██
//! step 3    collects its share of the group's again     ████      ····████  ████      ····████
//!           collects the whole from its group           ████████  ████████  ████████  ████████
//! ```
//!
//! With several levels, data that is too short for two shares goes by the groups' [leaders](super::leaders). Where all ranks are
//! one group, long data goes to the holders of its shares in [trays](super::trays).

use std::ops::Range;

use mpi_base::Result;
use mpi_memory::{Buffer, Kernel, Reducer};

use super::one_step::{FOLDED_BY_EACH, Reduction, by_function, is_one_step};
use super::shares::{LEAST_SHARE, LEAST_SHARE_IN_LEVELS, Shares, grain};
use super::trays::{LEAST_PIECE, Rounds};
use super::{Visit, diverts};
use crate::collective::board::{Call, Part, Posts, SLOT};
use crate::collective::team::Team;
use crate::collective::tree::Group;

/// Finding a shorter share costs about as much as copying it.
const SHORT_SHARE: usize = 2 << 10;

/// As much of a reduction as a slot or a round carries.
struct Piece<'a, T> {
    visit: &'a Visit<'a, T>,
    kernel: Option<Kernel>,
    grain: usize,
    input: Part<'a>,
    /// The bytes of the whole call.
    total: usize,
    /// The round that carries its input, unless a slot does.
    round: Option<(&'a Rounds<'a, T>, usize)>,
}

impl<'a, T: Team> Piece<'a, T> {
    #[inline(always)]
    fn shares(&self, ranks: &Range<usize>) -> Shares {
        let least = if self.visit.plan.tree.is_flat() { LEAST_SHARE } else { LEAST_SHARE_IN_LEVELS };
        Shares::new(ranks, self.input.len(), least, self.grain)
    }

    /// What a group has posted, from a byte to the end of that byte's share.
    #[inline(always)]
    fn posted(&self, posts: Posts<'a>, ranks: &Range<usize>, start: usize) -> Part<'a> {
        let shares = self.shares(ranks);
        let holder = shares.holder(start);
        let share = shares.of(holder).unwrap_or_default();
        posts.part(holder, share.len()).rest(start - share.start)
    }

    /// Combines a range of the partial results of a group's children.
    async fn fold(&self, group: &Group, step: usize, bytes: Range<usize>, out: Part<'_>) -> Result<()> {
        let (Group { children, leaders, .. }, len) = (group, self.input.len());
        // A child that is this rank alone has posted only what the others need.
        let rank = self.visit.team.rank();
        let own = leaders.binary_search(&rank).ok().filter(|&child| children[child].len() == 1);
        if let Some((rounds, round)) = self.round {
            let (first, len) = (bytes.start, bytes.len());
            rounds.claim_pieces(round, len);
            self.combine(group, bytes, out, |child, start| match child == rank {
                true => self.input.rest(start),
                false => rounds.piece_from(child, round, len).rest(start - first),
            });
        } else if len <= LEAST_SHARE_IN_LEVELS || children.len() == group.ranks.len() {
            let posts = self.visit.await_alike(step, leaders.iter().copied(), self.total).await?;
            let whole = |child| if Some(child) == own { self.input } else { posts.part(leaders[child], len) };
            self.combine(group, bytes, out, |child, start| whole(child).rest(start));
        } else {
            let holders: Vec<_> = children.iter().flat_map(|ranks| self.shares(ranks).holders(&bytes)).collect();
            let posts = self.visit.await_alike(step, holders.iter().copied(), self.total).await?;
            self.combine(group, bytes, out, |child, start| match Some(child) == own {
                true => self.input.rest(start),
                false => self.posted(posts, &children[child], start),
            });
        }
        Ok(())
    }

    /// `operand` gives what a child has from a byte on, as far as that is in one place.
    #[inline(always)]
    fn combine(&self, group: &Group, bytes: Range<usize>, out: Part<'_>, operand: impl Fn(usize, usize) -> Part<'a>) {
        let Some(kernel) = self.kernel else { return };
        let spare = self.visit.turn.spare().rest(SLOT);
        group.fold.apply(kernel, |child, done| operand(child, bytes.start + done), spare, out.slice(0, bytes.len()));
    }

    /// Copies a range of the result out of the shares of a group.
    async fn collect(&self, group: &Group, step: usize, bytes: Range<usize>, out: Part<'_>) -> Result<()> {
        let shares = self.shares(&group.ranks);
        let holders = shares.holders(&bytes);
        let posts = self.visit.await_alike(step, holders.clone(), self.total).await?;
        if holders.len() > 1 && bytes.len() == shares.len && shares.each < SHORT_SHARE {
            shares.copy_all(posts, out);
            return Ok(());
        }
        let piece = |holder: usize| {
            let share = shares.of(holder).unwrap_or_default();
            let (start, end) = (share.start.max(bytes.start), share.end.min(bytes.end));
            (posts.part(holder, share.len()).slice(start - share.start, end - start), start - bytes.start)
        };
        if holders.len() > 1 {
            holders.clone().for_each(|holder| piece(holder).0.prefetch());
        }
        holders.map(piece).for_each(|(piece, at)| piece.deliver_to(&out.buffer(), at));
        Ok(())
    }

    /// Gets a range of the result from the top group: from its shares, or by folding its children's.
    async fn take_result(&self, by_folding: bool, step: usize, bytes: Range<usize>, out: Part<'_>) -> Result<()> {
        let top = self.visit.plan.tree.top();
        if by_folding { self.fold(top, step, bytes, out).await } else { self.collect(top, step, bytes, out).await }
    }

    /// Posts the input, but for the share that this rank folds itself.
    async fn post_input(&self, step: usize) -> Result<()> {
        let (Visit { team, plan, .. }, len) = (self.visit, self.input.len());
        let ranks = &plan.tree.0[0].ranks;
        if let Some((rounds, round)) = self.round {
            let (shares, input) = (self.shares(ranks), self.input.buffer());
            let piece = |to| shares.of(to).map_or((&input, 0, 0), |share| (&input, share.start, share.len()));
            return rounds.post([round, step], piece).await;
        }
        let kept = self.shares(ranks).of(team.rank());
        if kept != Some(0..len) {
            let (kept, input) = (kept.unwrap_or_default(), self.input.buffer());
            let fill = |slot: Part<'_>, stores| {
                slot.slice(0, kept.start).fill_from(&input, 0, stores);
                slot.rest(kept.end).fill_from(&input, kept.end, stores);
                ranks.clone().into()
            };
            self.visit.post(step, [len, self.total], false, fill).await?;
        }
        Ok(())
    }

    /// Takes the steps from `first` on, two for each level, once its input is posted. With a `root`, only that gets the
    /// result. It posts the input of the `next` piece while its first share crosses, so that no wait is for a crossing.
    async fn reduce(
        &self,
        first: usize,
        root: Option<usize>,
        output: Option<Part<'_>>,
        next: Option<&Self>,
    ) -> Result<()> {
        let Visit { team, plan, turn, .. } = self.visit;
        let (groups, rank, whole, mut step) = (&plan.tree.0, team.rank(), 0..self.input.len(), first);
        let skips_top = !plan.tree.is_flat() && plan.tree.top().children.len() * whole.len() <= FOLDED_BY_EACH;
        let folded = groups.len() - usize::from(skips_top);
        turn.advance(step);
        if let Some((rounds, round)) = self.round {
            rounds.receive([round, step]).await?;
        }
        for (level, group) in groups[..folded].iter().enumerate() {
            if let Some(share) = self.shares(&group.ranks).of(rank) {
                let partial = turn.spare().slice(0, share.len());
                self.fold(group, step, share, partial).await?;
                let readers = match root {
                    Some(root) if level + 1 == folded => root..root + 1,
                    _ => groups.get(level + 1).unwrap_or(group).ranks.clone(),
                };
                self.visit.post_copy(step + 1, partial, self.total, readers).await?;
            }
            step += 1;
            turn.advance(step);
            if let Some(next) = next.filter(|_| level == 0) {
                next.post_input(first + 2 * groups.len()).await?;
            }
        }
        let Some(output) = output else { return Ok(()) };
        if root.is_some() || groups.len() == 1 {
            self.take_result(skips_top, step, whole, output).await?;
        } else {
            for level in (0..groups.len() - 1).rev() {
                if let Some(share) = self.shares(&groups[level].ranks).of(rank) {
                    let result = turn.spare().slice(0, share.len());
                    match level + 2 == groups.len() {
                        true => self.take_result(skips_top, step, share, result).await?,
                        false => self.collect(&groups[level + 1], step, share, result).await?,
                    }
                    self.visit.post_copy(step + 1, result, self.total, groups[level].ranks.clone()).await?;
                }
                step += 1;
                turn.advance(step);
            }
            self.collect(&groups[0], step, whole, output).await?;
        }
        // A rank with no share has shown only its input, which it has posted in the second step of the piece before.
        turn.note_all_at((first + 1).saturating_sub(2 * groups.len()));
        Ok(())
    }
}

impl<T: Team> Visit<'_, T> {
    /// In levels, each piece takes several steps.
    #[inline(always)]
    fn diverts_operands(&self, len: usize) -> bool {
        len > SLOT && !self.plan.tree.is_flat() && diverts(self.team)
    }

    async fn reduce(
        &self,
        kernel: Option<Kernel>,
        input: Part<'_>,
        root: Option<usize>,
        output: Option<Part<'_>>,
    ) -> Result<()> {
        let (size, total, tree) = (self.team.size(), input.len(), &self.plan.tree);
        if tree.is_flat() && is_one_step(self.call, size, total, self.team.is_crowded()) {
            let reduction = root.map_or(Reduction::ForAll, Reduction::ForRoot);
            return self.fold_in_one_step(reduction, kernel, (input, output)).await;
        }
        if !tree.is_flat() && total <= LEAST_SHARE_IN_LEVELS {
            return self.reduce_by_leaders(kernel, input, root, output).await;
        }
        // Its future is large, and a non-blocking call copies its own.
        Box::pin(self.reduce_in_shares(kernel, input, root, output)).await
    }

    async fn reduce_in_shares(
        &self,
        kernel: Option<Kernel>,
        input: Part<'_>,
        root: Option<usize>,
        output: Option<Part<'_>>,
    ) -> Result<()> {
        let (total, tree, grain) = (input.len(), &self.plan.tree, grain(kernel));
        let size = self.team.size();
        let rounds = (tree.is_flat() && total >= size * LEAST_PIECE).then(|| Rounds::new(self, total, grain));
        let longest = rounds.as_ref().map_or(SLOT / grain * grain, |rounds| rounds.width * size);
        let piece_at = |start: usize| Piece {
            visit: self,
            kernel,
            grain,
            input: input.slice(start, longest.min(total - start)),
            total,
            round: rounds.as_ref().map(|rounds| (rounds, start / longest)),
        };
        piece_at(0).post_input(0).await?;
        for (index, start) in (0..total.max(1)).step_by(longest).enumerate() {
            let (piece, next) = (piece_at(start), (start + longest < total).then(|| piece_at(start + longest)));
            let output = output.map(|output| output.slice(start, piece.input.len()));
            piece.reduce(index * 2 * tree.0.len(), root, output, next.as_ref()).await?;
        }
        Ok(())
    }
}

pub(crate) async fn barrier(team: &impl Team) -> bool {
    let Some(visit) = Visit::begin(team, Call::Barrier, 0, 0).await else { return false };
    let result = visit.reduce(None, Part::EMPTY, None, Some(Part::EMPTY)).await;
    visit.end(result)
}

/// The root has an `output`.
pub(crate) async fn reduce(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: Option<&Buffer>,
    root: usize,
) -> bool {
    let kernel @ Some(_) = reducer.kernel() else {
        return by_function(team, Reduction::ForRoot(root), reducer, (input, output)).await;
    };
    let Some(visit) = Visit::begin(team, Call::Reduce, root, input.len()).await else { return false };
    if visit.diverts_operands(input.len()) {
        return !Box::pin(visit.agree_on_length(input.len())).await;
    }
    let result = visit.reduce(kernel, Part::of(input), Some(root), output.map(Part::of)).await;
    visit.end(result)
}

pub(crate) async fn allreduce(team: &impl Team, reducer: &Reducer, input: &Buffer, output: &Buffer) -> bool {
    let kernel @ Some(_) = reducer.kernel() else {
        return by_function(team, Reduction::ForAll, reducer, (input, Some(output))).await;
    };
    let Some(visit) = Visit::begin(team, Call::Allreduce, 0, input.len()).await else { return false };
    if visit.diverts_operands(input.len()) {
        return !Box::pin(visit.agree_on_length(input.len())).await;
    }
    let result = visit.reduce(kernel, Part::of(input), None, Some(Part::of(output))).await;
    visit.end(result)
}
