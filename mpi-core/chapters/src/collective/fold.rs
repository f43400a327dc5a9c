//! The order in which a rank on a board combines some operands, planned once as a list of steps.

use std::ops::Range;

use mpi_memory::Kernel;

use super::board::{MOST_MEMBERS, Part, SLOT, SPARE};
use super::grouping::Survivors;

/// A fold takes this many bytes of each operand at a time. That leaves a partial result for each level of its tree.
pub(crate) const FOLDED_AT_ONCE: usize = (SPARE - SLOT) / MOST_MEMBERS.ilog2() as usize;

#[derive(Clone, Copy)]
enum Value {
    Operand(u16),
    /// By its place in the spare memory.
    Partial(u16),
}

/// How some operands are combined.
pub(crate) struct Fold {
    /// Each has two values, and the place for their result. The last has the result of all, and there is none for a
    /// single operand.
    steps: Vec<([Value; 2], u16)>,
}

impl Fold {
    /// `split` gives the operand that some ranks stand for, or else the first rank of their right half.
    fn new(ranks: Range<usize>, split: &impl Fn(&Range<usize>) -> Result<usize, usize>) -> Self {
        let mut fold = Self { steps: Vec::new() };
        fold.plan(ranks, 0, split);
        fold
    }

    /// Adds the steps of a subtree, which may use the places from `free` on.
    fn plan(
        &mut self,
        ranks: Range<usize>,
        free: u16,
        split: &impl Fn(&Range<usize>) -> Result<usize, usize>,
    ) -> Value {
        match split(&ranks) {
            Ok(operand) => Value::Operand(operand as u16),
            Err(middle) => {
                let left = self.plan(ranks.start..middle, free, split);
                let right = self.plan(middle..ranks.end, free + u16::from(matches!(left, Value::Partial(_))), split);
                self.steps.push(([left, right], free));
                Value::Partial(free)
            }
        }
    }

    /// For the parts of a subtree of the grouping.
    pub fn of(ranks: Range<usize>, parts: &[Range<usize>], survivors: Survivors) -> Self {
        Self::new(ranks, &|ranks| parts.iter().position(|part| part == ranks).ok_or_else(|| survivors.middle(ranks)))
    }

    /// For the first ranks, as recursive doubling groups them: in powers of two, counted from their end.
    pub fn of_prefix(count: usize) -> Self {
        Self::new(0..count, &|ranks| match ranks.len() {
            1 => Ok(ranks.start),
            len => Err(ranks.end - len.next_power_of_two() / 2),
        })
    }

    /// For the block of a rank in a long reduce-scatter: the ranks up to it and those above it each grow to the left.
    pub fn of_runs(rank: usize, size: usize) -> Self {
        Self::new(0..size, &|ranks| match ranks.len() {
            1 => Ok(ranks.start),
            len if len == size && rank + 1 < size => Err(rank + 1),
            _ => Err(ranks.start + 1),
        })
    }

    /// Fills `out`, which may be an operand. It has at most `FOLDED_AT_ONCE` bytes, and each operand at least as many.
    #[inline(always)]
    pub fn apply<'a>(&self, kernel: Kernel, operand: impl Fn(usize) -> Part<'a>, spare: Part<'a>, out: Part<'_>) {
        let Some((last, steps)) = self.steps.split_last() else { return operand(0).copy_to(out) };
        let partial = |place: u16| spare.slice(usize::from(place) * out.len(), out.len());
        let value = {
            #[inline(always)]
            |value: Value| match value {
                Value::Operand(index) => operand(index.into()).slice(0, out.len()),
                Value::Partial(place) => partial(place),
            }
        };
        for &([left, right], place) in steps {
            partial(place).combine(kernel, value(left), value(right));
        }
        out.combine(kernel, value(last.0[0]), value(last.0[1]));
    }
}
