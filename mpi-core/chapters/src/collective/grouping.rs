//! How reductions group their operands.
//!
//! The first ranks pair up until a power of two is left, and those then combine as a balanced tree:
//!
//! ```text
//! ranks     0   1   2   3   4   5        six ranks
//!            \ /     \ /    |   |
//! places      0       1     2   3        two pairs, four survivors
//!              \     /       \ /
//!               \   /         /
//!                 `----.-----'
//! ```
//!
//! Every reduce and all-reduce keeps to this, by messages or in shared memory, so all give the same bits.

use std::ops::Range;

/// The ranks that are left after the first have paired up, by their places among themselves.
#[derive(Clone, Copy)]
pub(crate) struct Survivors {
    pub count: usize,
    pub pairs: usize,
}

impl Survivors {
    #[inline]
    pub fn of(size: usize) -> Self {
        let count = 1 << size.ilog2();
        Self { count, pairs: size - count }
    }

    /// The last rank of a place.
    #[inline]
    pub fn rank(self, place: usize) -> usize {
        self.first(place + 1) - 1
    }

    #[inline]
    fn first(self, place: usize) -> usize {
        place + place.min(self.pairs)
    }

    fn place(self, rank: usize) -> usize {
        if rank < 2 * self.pairs { rank / 2 } else { rank - self.pairs }
    }

    /// The first rank of the right half of a subtree, which has more than one.
    pub fn middle(self, ranks: &Range<usize>) -> usize {
        let (first, last) = (self.place(ranks.start), self.place(ranks.end - 1));
        if first == last { ranks.start + 1 } else { self.first((first + last).div_ceil(2)) }
    }

    /// From the bottom up: each subtree that a rank is in, and the one that it is combined with.
    pub fn merges(self, rank: usize) -> impl Iterator<Item = [Range<usize>; 2]> {
        let place = self.place(rank);
        let pair = (place < self.pairs).then(|| [rank, rank ^ 1].map(|rank| rank..rank + 1));
        let subtree = move |place: usize, bit| self.first(place >> bit << bit)..self.first(((place >> bit) + 1) << bit);
        let above = (0..self.count.ilog2()).map(move |bit| [subtree(place, bit), subtree(place ^ 1 << bit, bit)]);
        pair.into_iter().chain(above)
    }
}
