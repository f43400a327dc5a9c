//! Which bytes of a stripe the ranks' pieces cover. Pieces may overlap, so their lengths do not tell.

use mpi_memory::Run;

/// Sets bits `from..to`.
#[inline(always)]
fn mark(words: &mut [u64], from: usize, to: usize) {
    let (first, last) = (from / 64, (to - 1) / 64);
    let (head, tail) = (!0 << (from % 64), !0 >> (63 - (to - 1) % 64));
    if first == last {
        words[first] |= head & tail;
    } else {
        words[first] |= head;
        words[first + 1..last].fill(!0);
        words[last] |= tail;
    }
}

/// The first bit from `from` on that is set, or that is clear.
fn find(words: &[u64], from: usize, set: bool) -> Option<usize> {
    let flip = if set { 0 } else { !0 };
    let mut masked = words
        .iter()
        .enumerate()
        .skip(from / 64)
        .map(|(index, word)| (index, (word ^ flip) & if index == from / 64 { !0 << (from % 64) } else { !0 }));
    masked.find(|&(_, word)| word != 0).map(|(index, word)| index * 64 + word.trailing_zeros() as usize)
}

/// The union of ascending runs within the first `len` bytes, as solid runs in order.
pub(super) fn union<'a>(runs: impl Iterator<Item = &'a Run> + Clone, len: usize) -> Vec<Run> {
    // One bit stands for as many bytes as divide every number.
    let shift =
        runs.clone().fold(len, |bits, run| bits | run.len | (run.offset | run.stride) as usize).trailing_zeros();
    // The spare bit ends the last run.
    let mut words = vec![0; (len >> shift) / 64 + 1];
    for run in runs {
        let (first, len, stride) = (run.offset as usize >> shift, run.len >> shift, run.stride as usize >> shift);
        (0..run.count).map(|index| first + index * stride).for_each(|from| mark(&mut words, from, from + len));
    }
    let mut end = 0;
    let next = || {
        let start = find(&words, end, true)?;
        end = find(&words, start, false)?;
        Some(Run { offset: (start << shift) as isize, len: (end - start) << shift, count: 1, stride: 0 })
    };
    std::iter::from_fn(next).collect()
}
