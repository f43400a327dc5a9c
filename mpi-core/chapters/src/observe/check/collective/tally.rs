//! A record of fixed size that shows whether the parts of a collective fit, however many ranks it has.
//!
//! Each flow has a weight, from its two ends and its data. The sender adds that and the receiver takes it away, so the sum
//! over all ranks is zero if each has what the other expects.

use std::num::Wrapping;

use mpi_base::{digest, system};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::part::{Flow, Part};

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Tally {
    /// Digests of the function, the root, the detail and the counts. Zero is one that does not count.
    terms: [u64; 4],
    terms_differ: u64,
    /// The weights by length, and those by type.
    sums: [Wrapping<u64>; 2],
    has_untyped: u64,
    /// When the last rank has joined.
    pub latest: f64,
}

/// An odd number that looks random, for a member at one end of a flow.
fn weight(member: usize, is_sender: bool) -> Wrapping<u64> {
    let spread = (2 * member as u64 + u64::from(is_sender) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    Wrapping((spread ^ spread >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 7 | 1)
}

impl Tally {
    pub fn of(part: &Part, own: usize) -> Self {
        let sum = |flows: &[Flow], sends: bool, measure: fn(&Flow) -> u64| -> Wrapping<u64> {
            let others = |flow: &Flow| flow.members.clone().map(|other| weight(other, !sends)).sum::<Wrapping<u64>>();
            weight(own, sends) * flows.iter().map(|flow| others(flow) * Wrapping(measure(flow))).sum::<Wrapping<u64>>()
        };
        let measures: [fn(&Flow) -> u64; 2] = [|it| digest(it.data.bytes), |it| digest(it.data.fingerprint)];
        let terms =
            [Some(digest(part.function())), part.root.map(digest), part.detail.as_ref().map(digest), part.counts];
        Self {
            terms: terms.map(|term| term.map_or(0, |term| term.max(1))),
            terms_differ: 0,
            sums: measures.map(|measure| sum(&part.sends, true, measure) - sum(&part.receives, false, measure)),
            has_untyped: part.sends.iter().chain(&part.receives).any(|flow| flow.data.fingerprint.is_none()).into(),
            latest: system::time(),
        }
    }

    pub fn add(&mut self, other: Self) {
        for (own, theirs) in self.terms.iter_mut().zip(other.terms) {
            self.terms_differ |= u64::from(*own != theirs && *own != 0 && theirs != 0);
            *own = theirs.max(*own);
        }
        self.terms_differ |= other.terms_differ;
        self.sums = [0, 1].map(|index| self.sums[index] + other.sums[index]);
        self.has_untyped |= other.has_untyped;
        self.latest = self.latest.max(other.latest);
    }

    /// For that of all ranks.
    pub fn fits(&self) -> bool {
        let [lengths, types] = self.sums;
        self.terms_differ == 0 && lengths.0 == 0 && (types.0 == 0 || self.has_untyped != 0)
    }
}
