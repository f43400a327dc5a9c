//! Scans on a board, with predefined operations. Buffers are contiguous, and the output may be the input.
//!
//! Each rank folds the short operands of those below it. Of longer data, each takes a share of a piece, works out all
//! the ranks' prefixes of that, and posts them.

use mpi_base::Result;
use mpi_memory::{Buffer, Kernel, Reducer};

use super::Visit;
use super::reduce::{Shares, grain, is_one_step};
use crate::collective::board::{Call, Part, SLOT};
use crate::collective::team::Team;

/// The first rank gets no result unless the scan is `inclusive`.
pub(crate) async fn scan(
    team: &impl Team,
    reducer: &Reducer,
    input: &Buffer,
    output: &Buffer,
    inclusive: bool,
) -> bool {
    let Some(kernel) = reducer.kernel() else { return false };
    let Some(visit) = Visit::begin(team, Call::Scan, 0, input.len()).await else { return false };
    let (input, output, operands) = (Part::of(input), Part::of(output), team.rank() + usize::from(inclusive));
    let result = if is_one_step(team.size(), input.len()) {
        let fold = visit.plan.prefixes[usize::from(inclusive)].as_ref();
        let readers = (team.rank() + 1..team.size()).into();
        visit.fold_in_one_step(Some(kernel), input, readers, fold.map(|fold| (fold, operands, output))).await
    } else {
        Box::pin(visit.scan_in_shares(kernel, input, output, operands.checked_sub(1))).await
    };
    visit.end(result)
}

/// Turns rows of operands into their prefixes, by recursive doubling.
fn double(kernel: Kernel, rows: Part<'_>, count: usize) {
    let len = rows.len() / count;
    for distance in crate::collective::algorithm::distances(count) {
        for row in (distance..count).rev() {
            let own = rows.slice(row * len, len);
            own.combine(kernel, rows.slice((row - distance) * len, len), own);
        }
    }
}

impl<T: Team> Visit<'_, T> {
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
            let shares = Shares::new(&(0..size), len, grain);
            self.turn.advance(step);
            self.post_copy(step, input.slice(start, len), total, 0..size).await?;
            if let Some(share) = shares.of(rank) {
                let rows = self.turn.spare().slice(0, size * share.len());
                self.await_posts(step, 0..size).await?;
                self.turn.require_total(step, 0..size, total)?;
                for row in 0..size {
                    let operand = if row == rank { input.rest(start) } else { self.turn.part(row, step, len) };
                    operand.rest(share.start).copy_to(rows.slice(row * share.len(), share.len()));
                }
                double(kernel, rows, size);
                self.post_copy(step + 1, rows, total, 0..size).await?;
            }
            self.turn.advance(step + 1);
            let Some(last) = last else { continue };
            let holders = shares.holders(&(0..len));
            self.await_posts(step + 1, holders.clone()).await?;
            self.turn.require_total(step + 1, holders.clone(), total)?;
            for (holder, share) in holders.filter_map(|holder| Some((holder, shares.of(holder)?))) {
                let rows = self.turn.part(holder, step + 1, size * share.len());
                rows.slice(last * share.len(), share.len()).deliver_to(&output.buffer(), start + share.start);
            }
            self.turn.note_all_at(step);
        }
        Ok(())
    }
}
