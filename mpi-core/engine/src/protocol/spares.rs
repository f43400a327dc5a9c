//! The memory of unexpected messages that have been received, kept for later ones.
//!
//! `free` gives the pages of a burst back to the kernel, and fresh ones cost several times as much as the copy that fills them.

use std::collections::BTreeMap;

/// The bytes that an engine keeps at most.
const MOST_KEPT: usize = 8 << 20;
/// A shorter one would take much more than its bytes.
const LEAST_KEPT: usize = 512;

#[derive(Default)]
pub(super) struct Spares {
    /// Each is empty.
    by_capacity: BTreeMap<usize, Vec<Vec<u8>>>,
    /// The sum of their capacities.
    kept: usize,
}

impl Spares {
    /// An empty vector with room for `len` bytes, and for less than a quarter more.
    pub fn take(&mut self, len: usize) -> Vec<u8> {
        let capacity = len.next_multiple_of(len.next_power_of_two().div_ceil(8));
        let spare = self.by_capacity.get_mut(&capacity).and_then(Vec::pop).inspect(|_| self.kept -= capacity);
        spare.unwrap_or_else(|| Vec::with_capacity(capacity))
    }

    /// Keeps what [`take`](Self::take) has given. Those of other sizes make room for it.
    pub fn keep(&mut self, mut bytes: Vec<u8>) {
        let capacity @ LEAST_KEPT.. = bytes.capacity() else { return };
        if self.kept + capacity > MOST_KEPT {
            self.by_capacity.retain(|&each, _| each == capacity);
            self.kept = self.by_capacity.values().map(|spares| spares.len() * capacity).sum();
        }
        if self.kept + capacity <= MOST_KEPT {
            bytes.clear();
            self.by_capacity.entry(capacity).or_default().push(bytes);
            self.kept += capacity;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn little_room_is_wasted() {
        let mut spares = Spares::default();
        assert!((1..70_000).all(|len| (len..=len + len / 4).contains(&spares.take(len).capacity())));
    }

    #[test]
    fn it_keeps_no_more_than_its_limit_and_prefers_the_last_size() {
        let mut spares = Spares::default();
        spares.keep(Vec::with_capacity(LEAST_KEPT - 1));
        assert!(spares.by_capacity.is_empty());
        for len in [60_000, 5000] {
            let burst: Vec<_> = (0..2 * MOST_KEPT / len).map(|_| spares.take(len)).collect();
            burst.into_iter().for_each(|bytes| spares.keep(bytes));
            let kept: Vec<_> = spares.by_capacity.values().flatten().map(Vec::capacity).collect();
            assert!(
                (MOST_KEPT - 2 * len..=MOST_KEPT).contains(&spares.kept) && kept.iter().sum::<usize>() == spares.kept
            );
            assert!(kept.iter().all(|&capacity| capacity == spares.take(len).capacity()));
        }
    }
}
