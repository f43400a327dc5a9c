//! The order in which a rank on a board combines some operands, planned once as a list of steps.

use std::ops::Range;

use mpi_base::Result;
use mpi_fabric::host::FEW_RANKS;
use mpi_memory::{Contiguous, Kernel, Reducer};
use smallvec::SmallVec;

use super::board::{LINE, MOST_MEMBERS, Part, Posts, SLOT, SPARE};
use super::grouping::Survivors;

/// A fold takes this many bytes of each operand at a time. That leaves a partial result for each level of its tree.
pub(crate) const FOLDED_AT_ONCE: usize = (SPARE - SLOT) / MOST_MEMBERS.ilog2() as usize;

/// Operands of up to this many bytes are folded sooner as [`Rows`], if there are so many.
const LONGEST_ROW: usize = 256;
const FEWEST_ROWS: usize = 4;

/// Room for the places of a fold of one group, without allocating.
type Places = SmallVec<[Contiguous; 36]>;

/// How some operands are combined. Its *places* are those of the operands, the result, and the partial results.
pub(crate) struct Fold {
    /// Each has the places of two values and of their result. There is none for a single operand.
    steps: Vec<[u16; 3]>,
    operands: u16,
    partials: u16,
    rows: Rows,
}

/// The same fold, for short operands that are first copied side by side. A level of the tree then takes one step:
///
/// ```text
/// row        0    1    2    3    4    5    6    7
/// operand    a    e    c    g    b    f    d    h
/// step 1     ab   ef   cd   gh
/// step 2     abcd efgh
/// ```
struct Rows {
    /// The row of each operand.
    order: Vec<u16>,
    /// Each has the first rows of two runs, and their length. The results replace the left one.
    steps: Vec<[u16; 3]>,
}

impl Rows {
    /// It splits all subtrees of a level at a time. A left half keeps the row, and a right half gets the next free one.
    fn new(ranks: Range<usize>, operands: usize, split: &impl Fn(&Range<usize>) -> Result<usize, usize>) -> Self {
        let (mut rows, mut steps, mut order) = (vec![ranks], Vec::<[u16; 3]>::new(), vec![0; operands]);
        loop {
            let first_step = steps.len();
            for row in 0..rows.len() as u16 {
                let ranks = &mut rows[usize::from(row)];
                match split(ranks) {
                    Ok(operand) => order[operand] = row,
                    Err(middle) => {
                        let right = middle..std::mem::replace(&mut ranks.end, middle);
                        match &mut steps[first_step..] {
                            [.., [left, _, count]] if *left + *count == row => *count += 1,
                            _ => steps.push([row, rows.len() as u16, 1]),
                        }
                        rows.push(right);
                    }
                }
            }
            if steps.len() == first_step {
                steps.reverse();
                return Self { order, steps };
            }
        }
    }

    #[inline(always)]
    fn suit(&self, len: usize, spare: Part<'_>) -> bool {
        len <= LONGEST_ROW && self.order.len() >= FEWEST_ROWS && self.order.len() * len <= spare.len()
    }

    /// Fills `out`, from as many bytes of each operand.
    #[inline(always)]
    fn apply<'a>(
        &self,
        kernel: Kernel,
        operands: impl Iterator<Item = Part<'a>> + Clone,
        spare: Part<'a>,
        out: Part<'_>,
    ) {
        let len = out.len();
        if len > Posts::LONGEST_BESIDE_STAMP {
            for operand in operands.clone() {
                operand.slice(0, len).prefetch();
            }
        }
        let rows = |first: u16, count: u16| spare.slice(usize::from(first) * len, usize::from(count) * len);
        Part::copy_each(len, operands.zip(&self.order).map(|(operand, &row)| [operand, rows(row, 1)]));
        for (index, &[left, right, count]) in self.steps.iter().enumerate() {
            let result = if index + 1 == self.steps.len() { out } else { rows(left, count) };
            result.combine(kernel, rows(left, count), rows(right, count));
        }
    }
}

impl Fold {
    /// `split` gives the operand that some ranks stand for, or else the first rank of their right half.
    fn new(ranks: Range<usize>, operands: usize, split: &impl Fn(&Range<usize>) -> Result<usize, usize>) -> Self {
        let rows = Rows::new(ranks.clone(), operands, split);
        let mut fold = Self { steps: Vec::new(), operands: operands as u16, partials: 0, rows };
        fold.plan(ranks, 0, split);
        // The result may be an operand, so only the last step writes it.
        if let Some([_, _, result]) = fold.steps.last_mut() {
            *result = fold.operands;
        }
        fold
    }

    /// Adds the steps of a subtree, which may use the partial results from `free` on, and gives the place of its value.
    fn plan(&mut self, ranks: Range<usize>, free: u16, split: &impl Fn(&Range<usize>) -> Result<usize, usize>) -> u16 {
        match split(&ranks) {
            Ok(operand) => operand as u16,
            Err(middle) => {
                let left = self.plan(ranks.start..middle, free, split);
                let right = self.plan(middle..ranks.end, free + u16::from(left > self.operands), split);
                self.steps.push([left, right, self.operands + 1 + free]);
                self.partials = self.partials.max(free + 1);
                self.operands + 1 + free
            }
        }
    }

    /// For the parts of a subtree of the grouping.
    pub fn of(ranks: Range<usize>, parts: &[Range<usize>], survivors: Survivors) -> Self {
        Self::new(ranks, parts.len(), &|ranks| {
            parts.iter().position(|part| part == ranks).ok_or_else(|| survivors.middle(ranks))
        })
    }

    /// For the first ranks, as recursive doubling groups them: in powers of two, counted from their end.
    pub fn of_prefix(count: usize) -> Self {
        Self::new(0..count, count, &|ranks| match ranks.len() {
            1 => Ok(ranks.start),
            len => Err(ranks.end - len.next_power_of_two() / 2),
        })
    }

    /// For the block of a rank in a long reduce-scatter: the ranks up to it and those above it each grow to the left.
    pub fn of_runs(rank: usize, size: usize) -> Self {
        Self::new(0..size, size, &|ranks| match ranks.len() {
            1 => Ok(ranks.start),
            len if len == size && rank + 1 < size => Err(rank + 1),
            _ => Err(ranks.start + 1),
        })
    }

    /// How many operands it has.
    #[inline(always)]
    pub fn operands(&self) -> usize {
        self.operands.into()
    }

    /// Fills all of `out`, which may be an operand, and has no more than `FOLDED_AT_ONCE` bytes.
    #[inline(always)]
    pub fn apply_to_short<'a>(
        &self,
        kernel: Kernel,
        operands: impl Iterator<Item = Part<'a>> + Clone,
        spare: Part<'a>,
        out: Part<'_>,
    ) {
        if self.rows.suit(out.len(), spare) {
            return self.rows.apply(kernel, operands, spare, out);
        }
        let mut places = Places::new();
        places.extend(operands.map(Part::bytes));
        assert_eq!(self.apply_to(kernel, &mut places, spare, out), out.len());
    }

    /// Fills all of `out`, which may be an operand. `operand` gives what one has from a byte on, as far as that is in one place.
    #[inline(always)]
    pub fn apply<'a>(
        &self,
        kernel: Kernel,
        operand: impl Fn(usize, usize) -> Part<'a>,
        spare: Part<'a>,
        out: Part<'_>,
    ) {
        let mut done = 0;
        while done < out.len() {
            let mut places = Places::new();
            places.extend((0..self.operands()).map(
                #[inline(always)]
                |index| operand(index, done).bytes(),
            ));
            done += self.apply_to(kernel, &mut places, spare, out.rest(done));
        }
    }

    /// Fills `out` from few operands by a user's function. That writes to its right operand and may write to its left, so it gets copies, each in
    /// lines of its own. It gets whole operands, since many such functions ignore their count.
    pub fn apply_function<'a>(
        &self,
        reducer: &Reducer,
        operands: impl Iterator<Item = Part<'a>>,
        spare: Part<'a>,
        out: Part<'_>,
    ) -> Result<()> {
        let copy = |index: u8| spare.slice(usize::from(index) * out.len().next_multiple_of(LINE), out.len());
        Part::copy_each(out.len(), operands.zip(0..).map(|(operand, index)| [operand, copy(index)]));
        // By place, the copy that has its value.
        let mut copies: [u8; 2 * FEW_RANKS] = std::array::from_fn(|place| place as u8);
        copies[self.operands()] = 0;
        for step in &self.steps {
            let [left, right, result] = step.map(usize::from);
            let inout = copy(copies[right]).buffer();
            reducer.apply(&copy(copies[left]).buffer(), &inout, &inout)?;
            copies[result] = copies[right];
        }
        copy(copies[self.operands()]).copy_to(out);
        Ok(())
    }

    /// Fills the start of `out`, and gives the length of that: as much as all operands have, and no more than
    /// `FOLDED_AT_ONCE`. Operands that have lines of their own are fetched side by side.
    #[inline(never)]
    fn apply_to(&self, kernel: Kernel, places: &mut Places, spare: Part<'_>, out: Part<'_>) -> usize {
        let most = if out.len() <= FOLDED_AT_ONCE { out.len() } else { FOLDED_AT_ONCE / kernel.unit * kernel.unit };
        let len = places.iter().fold(most, |len, operand| len.min(operand.len()));
        if self.rows.suit(len, spare) {
            self.rows.apply(kernel, places.iter().map(|&operand| operand.into()), spare, out.slice(0, len));
            return len;
        }
        if len > Posts::LONGEST_BESIDE_STAMP {
            places.iter().for_each(|&operand| Part::from(operand).slice(0, len).prefetch());
        }
        if self.steps.is_empty() {
            places[0].copy_to(out.slice(0, len).bytes());
        }
        places.push(out.bytes());
        places.extend((0..usize::from(self.partials)).map(|index| spare.slice(index * len, len).bytes()));
        kernel.apply_steps(&self.steps, places, len);
        len
    }
}
