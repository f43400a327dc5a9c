//! Scans on a board. Buffers are contiguous, and the output may be the input.
//!
//! Short operands take [one step](super::one_step). Longer ones need a predefined operation: each rank takes a share of a piece, works out all
//! the ranks' prefixes of that, and posts them.

use mpi_base::Result;
use mpi_memory::{Buffer, Kernel, Reducer};

use super::Visit;
use super::one_step::{Reduction, by_function, is_one_step};
use super::shares::{LEAST_SHARE, Shares, grain};
use crate::collective::algorithm::distances;
use crate::collective::board::{Call, Part, SLOT, mismatch};
use crate::collective::team::Team;

/// For a scan that goes by messages because of its length. A rank with another length may be on the board, so all show theirs
/// there. False if that has ended the call with an error.
pub(crate) async fn agree_on_scan(team: &impl Team, reducer: &Reducer, len: usize, least_long: usize) -> bool {
    let Some(_) = reducer.kernel() else { return true };
    let Some(visit) = Visit::begin(team, Call::Scan, 0, len).await else { return true };
    if !team.is_crowded() {
        return visit.agree_on_length(len).await;
    }
    let result = visit.require_long_below(len, least_long).await;
    visit.hand_over(result)
}

/// The first rank gets no result unless the scan is `inclusive`.
pub(crate) async fn scan(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    inclusive: bool,
) -> bool {
    let reduction = Reduction::Scan { inclusive };
    let Some(kernel) = reducer.kernel() else {
        return by_function(team, reduction, reducer, (input, Some(output))).await;
    };
    let Some(visit) = Visit::begin(team, Call::Scan, 0, input.len()).await else { return false };
    let (input, output, operands) = (Part::of(input), Part::of(output), team.rank() + usize::from(inclusive));
    let result = if is_one_step(Call::Scan, team.size(), input.len(), team.is_crowded()) {
        visit.fold_in_one_step(reduction, Some(kernel), (input, Some(output))).await
    } else {
        Box::pin(visit.scan_in_shares(kernel, input, output, operands.checked_sub(1))).await
    };
    visit.end(result)
}

/// Turns `count` rows of operands into their prefixes, by recursive doubling. Each round goes from one part to the other,
/// and it gives the last.
fn double<'a>(kernel: Kernel, [rows, other]: [Part<'a>; 2], count: usize) -> Part<'a> {
    let round = |[from, to]: [Part<'a>; 2], distance: usize| {
        let ended = distance * (rows.len() / count);
        from.slice(0, ended).copy_to(to);
        to.rest(ended).combine(kernel, from, from.rest(ended));
        [to, from]
    };
    distances(count).fold([rows, other], round)[0]
}

impl<T: Team> Visit<'_, T> {
    /// Where ranks share CPUs, it is dear to wait for those whose data is not needed. So each only makes sure that the lower
    /// ones send messages too, and those show any other difference.
    async fn require_long_below(&self, len: usize, least_long: usize) -> Result<()> {
        let (rank, size) = (self.team.rank(), self.team.size());
        self.post_length(len, (rank + 1..size).into()).await?;
        let posts = self.await_posts(0, 0..rank).await?;
        let are_long = (0..rank).all(|lower| posts.total(lower).is_ok_and(|total| total >= least_long));
        if are_long { Ok(()) } else { Err(mismatch()) }
    }

    /// The output gets the prefix that ends with the rank `last`.
    async fn scan_in_shares(
        &self,
        kernel: Kernel,
        input: Part<'_>,
        output: Part<'_>,
        last: Option<usize>,
    ) -> Result<()> {
        let (rank, size, total, grain) = (self.team.rank(), self.team.size(), input.len(), grain(Some(kernel)));
        let longest = SLOT / size / grain * grain * size;
        for (step, start) in (0..).step_by(2).zip((0..total).step_by(longest)) {
            let len = longest.min(total - start);
            let shares = Shares::new(&(0..size), len, LEAST_SHARE, grain);
            self.turn.advance(step);
            self.post_copy(step, input.slice(start, len), total, 0..size).await?;
            if let Some(share) = shares.of(rank) {
                let [rows, other] = [0, SLOT].map(|start| self.turn.spare().slice(start, size * share.len()));
                let posts = self.await_alike(step, 0..size, total).await?;
                let operand = |row| if row == rank { input.rest(start) } else { posts.part(row, len) };
                (0..size).for_each(|row| operand(row).slice(share.start, share.len()).prefetch());
                let pair = |row| [operand(row).rest(share.start), rows.rest(row * share.len())];
                Part::copy_each(share.len(), (0..size).map(pair));
                self.post_copy(step + 1, double(kernel, [rows, other], size), total, 0..size).await?;
            }
            self.turn.advance(step + 1);
            let Some(last) = last else { continue };
            let holders = shares.holders(&(0..len));
            let posts = self.await_alike(step + 1, holders.clone(), total).await?;
            let rows = holders.filter_map(|holder| {
                let share = shares.of(holder)?;
                Some((posts.part(holder, size * share.len()).slice(last * share.len(), share.len()), share.start))
            });
            rows.clone().for_each(|(row, _)| row.prefetch());
            rows.for_each(|(row, at)| row.deliver_to(&output.buffer(), start + at));
            self.turn.note_all_at(step);
        }
        Ok(())
    }
}
