//! Cutting an access into pieces, so that no active message needs memory in proportion to the access.

use mpi_base::Result;
use mpi_memory::{Run, TypeMap};

/// The runs of one active message, which then fill 16 KiB of it.
const MOST_RUNS: usize = 512;

/// The first `len` bytes of consecutive values that begin `offset` bytes into a target's memory.
#[derive(Clone, Copy)]
pub(in crate::window) struct Span<'a> {
    pub map: &'a TypeMap,
    pub offset: isize,
    pub len: usize,
}

/// `len` of the packed bytes of a span from `start` on, and where they lie.
pub(super) struct Piece<'a> {
    pub start: usize,
    pub len: usize,
    pub runs: &'a [Run],
}

impl Span<'_> {
    /// Visits pieces of at most `longest` bytes in order, until one fails. None splits an element of `unit` bytes.
    pub(super) fn try_for_each_piece(
        self,
        unit: usize,
        longest: usize,
        mut visit: impl FnMut(Piece<'_>) -> Result<()>,
    ) -> Result<()> {
        let step = longest - longest % unit;
        if let Some(offset) = self.map.dense_offset().filter(|_| (1..=step).contains(&self.len)) {
            let run = Run { offset: self.offset.wrapping_add(offset), len: self.len, count: 1, stride: 0 };
            return visit(Piece { start: 0, len: self.len, runs: &[run] });
        }
        let (mut runs, mut start, mut len, mut result) = (Vec::new(), 0, 0, Ok(()));
        while start < self.len && result.is_ok() {
            let end = start + step.min(self.len - start);
            self.map.layout.visit_row(self.offset, self.map.extent(), start, end - start, &mut |run| {
                let is_dense = run.stride == run.len as isize;
                runs.push(if is_dense { Run { len: run.len * run.count, count: 1, ..run } } else { run });
                len += run.len * run.count;
                if start + len == end || (runs.len() >= MOST_RUNS && len.is_multiple_of(unit)) {
                    if result.is_ok() {
                        result = visit(Piece { start, len, runs: &runs });
                    }
                    runs.clear();
                    start += std::mem::take(&mut len);
                }
            });
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use mpi_memory::Basic;

    fn bytes_of(run: &Run) -> impl Iterator<Item = isize> + use<> {
        let Run { offset, len, count, stride } = *run;
        (0..count as isize).flat_map(move |block| (0..len as isize).map(move |byte| offset + block * stride + byte))
    }

    proptest! {
        #![proptest_config(crate::seeded::config(40))]

        #[test]
        fn pieces_are_short_and_name_each_byte_in_order(
            basic in prop::sample::select(&[Basic::Byte, Basic::Double, Basic::ShortInt][..]),
            blocks in prop::collection::vec((1..4usize, 0..100_000isize), 1..700),
            count in 1..3usize,
            longest in 8..20_000usize,
        ) {
            let element = TypeMap::of(basic);
            let map = TypeMap::blocks(blocks.iter().map(|&(length, at)| (length, 8 * at, &element))).unwrap();
            let span = Span { map: &map, offset: 24, len: count * map.size() };
            let (mut wanted, mut named) = (Vec::new(), Vec::new());
            map.layout.visit_row(span.offset, map.extent(), 0, span.len, &mut |run| wanted.extend(bytes_of(&run)));
            span.try_for_each_piece(basic.size(), longest, |Piece { start, len, runs }| {
                assert!(start == named.len() && len <= longest && len.is_multiple_of(basic.size()));
                named.extend(runs.iter().flat_map(bytes_of));
                assert!(start + len == named.len() && runs.len() <= MOST_RUNS + 1);
                Ok(())
            })
            .unwrap();
            prop_assert_eq!(named, wanted);
        }
    }
}
