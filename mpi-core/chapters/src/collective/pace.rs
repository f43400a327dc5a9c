//! What tells the blocking, the non-blocking and the persistent form of a collective apart on a fast path.

use std::sync::Arc;

use super::Lifetime;
use super::lazy_board::LazyBoard;
use super::state::State;
use crate::communicator::Communicator;

/// Where the ranks of a persistent collective meet.
pub struct Venue {
    pub(super) tag: i32,
    pub(super) board: Option<LazyBoard>,
    pub(super) comm: Arc<Communicator>,
}

/// How far a call takes its collective.
#[derive(Clone, Copy)]
pub enum Pace<'a> {
    /// To the end, so its request is complete.
    Wait,
    /// As far as it gets without waiting. A task would keep its communicator.
    Start(&'a Arc<Communicator>),
    /// The same, for a persistent one.
    Restart(&'a Arc<Venue>),
}

impl Pace<'_> {
    /// The tag that a call would get now, unless an older one still has it.
    #[inline(always)]
    pub(super) fn peek_tag(self, state: &State, signature: i32) -> Option<i32> {
        match self {
            Self::Wait => Some(state.peek_tag(Lifetime::Call) | signature),
            Self::Start(_) => state.admits_next().then(|| state.peek_tag(Lifetime::Once) | signature),
            Self::Restart(venue) => Some(venue.tag),
        }
    }

    /// Uses that tag up.
    #[inline(always)]
    pub(super) fn count_call(self, state: &State) {
        match self {
            Self::Wait => _ = state.next_tag(Lifetime::Call),
            Self::Start(_) => _ = state.next_tag(Lifetime::Once),
            Self::Restart(_) => {}
        }
    }
}
