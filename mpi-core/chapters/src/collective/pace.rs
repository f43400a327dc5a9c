//! What tells the blocking, the non-blocking and the persistent form of a collective apart on a fast path.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::lazy_board::LazyBoard;
use super::{Lifetime, count};
use crate::communicator::Communicator;

/// Where the ranks of a persistent collective meet.
pub struct Venue {
    pub(super) tag: i32,
    pub(super) board: Option<LazyBoard>,
    pub(super) starts: AtomicU32,
}

/// How far a call takes its collective.
#[derive(Clone, Copy)]
pub enum Pace<'a> {
    /// To the end, so its request is complete.
    Wait,
    /// As far as it gets without waiting.
    Start,
    /// The same, for a persistent one.
    Restart(&'a Arc<Venue>),
}

impl Pace<'_> {
    /// The tag that a call would get now, unless an older one still has it.
    #[inline(always)]
    pub(super) fn peek_tag(self, comm: &Communicator, signature: i32) -> Option<i32> {
        match self {
            Self::Wait => Some(comm.peek_tag(Lifetime::Call) | signature),
            Self::Start => comm.collectives().admits_next().then(|| comm.peek_tag(Lifetime::Once) | signature),
            Self::Restart(venue) => Some(venue.tag),
        }
    }

    /// Uses that tag up, and gives the number of earlier calls.
    #[inline(always)]
    pub(super) fn count_call(self, comm: &Communicator) -> u64 {
        let counter = match self {
            Self::Wait => &comm.collectives().begun[Lifetime::Call as usize],
            Self::Start => &comm.collectives().begun[Lifetime::Once as usize],
            Self::Restart(venue) => &venue.starts,
        };
        count(counter).into()
    }
}
