//! Which ranges of a heap are in use.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each map gives the end of a range by its start.
pub(super) struct Space {
    used: BTreeMap<usize, usize>,
    /// No two of these touch.
    free: BTreeMap<usize, usize>,
    /// Nothing has been used from here on since it was last reported as unused.
    clean_from: usize,
}

impl Space {
    pub fn new(len: usize) -> Self {
        Self { used: BTreeMap::new(), free: [(0, len)].into(), clean_from: 0 }
    }

    /// The lowest free range of this length, which is not zero.
    pub fn take(&mut self, len: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.free.iter().find(|&(start, end)| end - start >= len)?;
        self.free.remove(&start);
        self.free.extend((start + len < end).then_some((start + len, end)));
        self.used.insert(start, start + len);
        self.clean_from = self.clean_from.max(start + len);
        Some(start..start + len)
    }

    /// Frees the range that begins here, if one does. Gives the free range around it, as far as that was ever used.
    pub fn give_back(&mut self, start: usize) -> Option<Range<usize>> {
        let end = self.used.remove(&start)?;
        let end = self.free.remove(&end).unwrap_or(end);
        let before = self.free.range(..start).next_back().filter(|&(_, &end)| end == start);
        let start = before.map_or(start, |(&start, _)| start);
        self.free.insert(start, end);
        Some(start..end.min(self.clean_from))
    }

    /// Notes that a range from `give_back` takes up no memory any more.
    pub fn note_clean(&mut self, range: &Range<usize>) {
        if range.end == self.clean_from {
            self.clean_from = range.start;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Space;

    proptest! {
        #![proptest_config(crate::seeded::config(200))]

        #[test]
        fn blocks_never_overlap_and_all_room_comes_back(steps in prop::collection::vec((1..20usize, any::<bool>()), 0..60)) {
            let (mut space, mut blocks) = (Space::new(100), Vec::<std::ops::Range<usize>>::new());
            for (len, frees) in steps {
                let range = match frees && !blocks.is_empty() {
                    true => space.give_back(blocks.remove(len % blocks.len()).start).inspect(|it| space.note_clean(it)),
                    false => space.take(len),
                };
                let Some(range) = range else { continue };
                prop_assert!(range.end <= 100 && blocks.iter().all(|it| it.end <= range.start || range.end <= it.start));
                if space.used.contains_key(&range.start) {
                    blocks.push(range);
                }
            }
            prop_assert!(blocks.iter().all(|block| space.give_back(block.start).is_some()));
            prop_assert_eq!((space.give_back(0), space.take(100)), (None, Some(0..100)));
        }
    }
}
