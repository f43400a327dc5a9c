//! Finds the last member to let go of some shared memory, which then frees it. One that has died counts as gone.

use super::segment::shared_struct;
use super::sync::{AtomicU32, AtomicU64, Ordering::*};

/// A member beyond so many counts only if it leaves by itself.
const MARKED: usize = 4096;

shared_struct! {
    /// All zero at first, and again once the last has left.
    pub struct Departures {
        count: AtomicU32,
        /// A bit for each member that has been counted, or is about to be.
        marks: [AtomicU64; MARKED / 64],
    }
}

impl Departures {
    /// True for the first to ask about a member.
    fn mark(&self, member: usize) -> Option<bool> {
        let bit = 1 << (member % 64);
        Some(self.marks.get(member / 64)?.fetch_or(bit, Relaxed) & bit == 0)
    }

    /// Counts one of so many members, and those that are dead unless somebody has. True if nobody is left.
    pub fn leave(&self, own: usize, members: usize, is_dead: impl Fn(usize) -> bool) -> bool {
        self.mark(own);
        let gone = 1 + (0..members).filter(|&member| is_dead(member) && self.mark(member) == Some(true)).count();
        let is_last = self.count.fetch_add(gone as u32, AcqRel) as usize + gone == members;
        if is_last {
            self.count.store(0, Relaxed);
            self.marks.iter().take(members.div_ceil(64)).for_each(|word| word.store(0, Relaxed));
        }
        is_last
    }
}
