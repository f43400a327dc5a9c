//! The bytes of a file that an access names.

use std::ops::Range;

use mpi_memory::{Run, TypeMap};

/// `len` bytes, from byte `start` on, of consecutive tiles that begin at `origin`. All lie within what a file can hold.
#[derive(Clone, Copy)]
pub(super) struct Region<'a> {
    pub tile: &'a TypeMap,
    pub origin: i64,
    pub start: usize,
    pub len: usize,
    /// Whether each byte lies after the one before it. Only a view whose pieces overlap has it otherwise.
    pub ascends: bool,
}

impl<'a> Region<'a> {
    /// The whole of one tile, whose bytes ascend.
    pub fn of(tile: &'a TypeMap, origin: i64) -> Self {
        Self { tile, origin, start: 0, len: tile.size(), ascends: true }
    }

    /// Visits its pieces in order. Those of a run have gaps between them.
    pub fn for_each_run(self, mut visit: impl FnMut(Run)) {
        self.tile.layout.visit_row(self.origin as isize, self.tile.extent(), self.start, self.len, &mut |run| {
            let is_solid = run.count == 1 || run.stride == run.len as isize;
            visit(if is_solid { Run { len: run.len * run.count, count: 1, stride: 0, ..run } } else { run });
        });
    }

    /// Visits the offset and the length of each piece.
    pub fn for_each_piece(self, mut visit: impl FnMut(i64, usize)) {
        self.for_each_run(|run| {
            (0..run.count as isize).for_each(|index| visit((run.offset + index * run.stride) as i64, run.len));
        });
    }

    /// Its runs, with offsets that count from `base`.
    pub fn runs(self, base: i64) -> Vec<Run> {
        let mut runs = Vec::new();
        self.for_each_run(|run| runs.push(Run { offset: run.offset - base as isize, ..run }));
        runs
    }

    pub fn pieces(self) -> usize {
        let mut pieces = 0;
        self.for_each_run(|run| pieces += run.count);
        pieces
    }

    /// Where one of its bytes lies in the file.
    pub fn offset_of(self, byte: usize) -> i64 {
        let mut offset = 0;
        Self { start: self.start + byte, len: 1, ..self }.for_each_run(|run| offset = run.offset);
        offset as i64
    }

    /// From its lowest byte to past its highest. It is not empty.
    pub fn span(self) -> Range<i64> {
        if self.ascends {
            return self.offset_of(0)..self.offset_of(self.len - 1) + 1;
        }
        let (mut low, mut high) = (i64::MAX, 0);
        self.for_each_piece(|offset, len| (low, high) = (low.min(offset), high.max(offset + len as i64)));
        low..high
    }

    /// Its bytes that lie before an offset, and the others. It ascends.
    pub fn split_at(self, offset: i64) -> (Self, Self) {
        let (mut low, mut high) = (0, self.len);
        if high > 0 && self.offset_of(high - 1) < offset {
            low = high;
        }
        while low < high {
            let middle = low.midpoint(high);
            if self.offset_of(middle) < offset { low = middle + 1 } else { high = middle }
        }
        (Self { len: low, ..self }, Self { start: self.start + low, len: self.len - low, ..self })
    }

    /// Cuts it into parts that each end where `end_for` says, given their first offset. It ascends.
    pub fn parts(mut self, end_for: impl Fn(i64) -> i64) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let part;
            (part, self) = (self.len > 0).then(|| self.split_at(end_for(self.offset_of(0))))?;
            Some(part)
        })
    }
}
