//! The hierarchy in which the ranks of a board work.
//!
//! Up to 16 ranks take one flat step. More form groups that share a last-level cache, those form groups within a NUMA
//! node if they are many, and the top level joins what is left. Each group is a subtree of the grouping of operands,
//! so the hardware decides who combines what, and never changes a bit of the result.
//!
//! ```text
//! level 1    [ 0                 8                 16                24              ]   leaders
//! level 0    [ 0 1 ... 7 ]     [ 8 9 ... 15 ]    [ 16 ... 23 ]     [ 24 ... 31 ]         one L3 cache each
//! ```

use std::ops::Range;

use mpi_fabric::host::{Domains, FEW_RANKS};

use super::fold::Fold;
use super::grouping::Survivors;

/// The most children of a group below the top, and the most ranks that need no groups.
const WIDEST: usize = FEW_RANKS;
/// A further level costs about as much as this many children at the top.
const WIDEST_TOP: usize = 24;
/// So few children form a group even if they lie in different domains.
const NARROW: usize = 4;

/// Consecutive ranks, as the groups of the level below or as single ones. The first rank of each is its leader.
pub(crate) struct Group {
    pub ranks: Range<usize>,
    pub children: Vec<Range<usize>>,
    pub leaders: Vec<usize>,
    /// Of the children, by their indices.
    pub fold: Fold,
}

/// The groups that one rank is in, from the bottom up. All ranks have the same number, which is at most three.
pub(crate) struct Tree(pub Vec<Group>);

/// Cuts a subtree into the largest ones that `fit`.
fn cut(ranks: Range<usize>, survivors: Survivors, fits: &impl Fn(&Range<usize>) -> bool, into: &mut Vec<Range<usize>>) {
    if fits(&ranks) {
        return into.push(ranks);
    }
    let middle = survivors.middle(&ranks);
    cut(ranks.start..middle, survivors, fits, into);
    cut(middle..ranks.end, survivors, fits, into);
}

/// Those of some parts, which are in order, that begin within a range.
fn within<'a>(parts: &'a [Range<usize>], ranks: &Range<usize>) -> &'a [Range<usize>] {
    &parts[parts.partition_point(|it| it.start < ranks.start)..parts.partition_point(|it| it.start < ranks.end)]
}

/// Joins parts into groups that each lie in one domain.
fn join(parts: &[Range<usize>], domains: &[u32]) -> Vec<Range<usize>> {
    // Where the ranks are dealt round the domains, or are not bound, no group could keep to one.
    let is_scattered = domains.windows(2).filter(|pair| pair[0] != pair[1]).count() > parts.len() / 2;
    let fits = |ranks: &Range<usize>| {
        let is_together = || is_scattered || domains[ranks.clone()].iter().all(|&it| it == domains[ranks.start]);
        let children = within(parts, ranks).len();
        children <= NARROW || (children <= WIDEST && is_together())
    };
    let mut groups = Vec::new();
    cut(0..domains.len(), Survivors::of(domains.len()), &fits, &mut groups);
    groups
}

impl Tree {
    /// From where each rank runs.
    pub fn new(rank: usize, places: &[Domains]) -> Self {
        let size = places.len();
        let mut levels = vec![(0..size).map(|rank| rank..rank + 1).collect::<Vec<_>>()];
        if size > WIDEST {
            levels.push(join(&levels[0], &places.iter().map(|it| it.cache).collect::<Vec<_>>()));
            if levels[1].len() > WIDEST_TOP {
                levels.push(join(&levels[1], &places.iter().map(|it| it.node).collect::<Vec<_>>()));
            }
        }
        let own = |parts: &Vec<Range<usize>>| parts[parts.partition_point(|it| it.end <= rank)].clone();
        let group = |(parts, ranks): (&Vec<Range<usize>>, Range<usize>)| {
            let children = within(parts, &ranks).to_vec();
            let leaders = children.iter().map(|child| child.start).collect();
            Group { fold: Fold::of(ranks.clone(), &children, Survivors::of(size)), ranks, children, leaders }
        };
        Self(levels.iter().zip(levels[1..].iter().map(own).chain(std::iter::once(0..size))).map(group).collect())
    }

    /// The group of all ranks.
    #[inline(always)]
    pub fn top(&self) -> &Group {
        &self.0[self.0.len() - 1]
    }

    /// The groups below the top whose leader this rank is.
    #[inline(always)]
    pub fn led_by(&self, rank: usize) -> &[Group] {
        &self.0[..self.below_top().iter().take_while(|group| group.ranks.start == rank).count()]
    }

    #[inline(always)]
    fn below_top(&self) -> &[Group] {
        &self.0[..self.0.len() - 1]
    }

    /// In a broadcast, the rank that this one reads from, and any that read from it in turn.
    #[inline(always)]
    pub fn relay(&self, rank: usize, root: usize) -> (usize, Option<Range<usize>>) {
        let led = self.led_by(rank);
        let followers = led.last().map(|group| group.ranks.clone()).filter(|ranks| ranks.len() > 1);
        (self.below_top().get(led.len()).map_or(root, |group| group.ranks.start), followers)
    }

    #[inline(always)]
    pub fn is_flat(&self) -> bool {
        self.0.len() == 1
    }
}
