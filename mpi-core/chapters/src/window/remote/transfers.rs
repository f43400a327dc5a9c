//! The sends and receives that are under way between a window and one rank, and the memory that they hold.

use std::collections::VecDeque;

use mpi_base::Error;
use mpi_engine::{Ending, OwnedRequest, Request};

/// The bytes that the transfers of a window may hold: once as an origin, and once more as a target. Beyond that, new
/// ones wait until half of it is free.
pub(super) const MOST_HELD: usize = 8 << 20;

/// They end oldest first. Each counts its bytes into the window's sum, `held`, until then.
#[derive(Default)]
pub(super) struct Transfers {
    pending: VecDeque<(OwnedRequest, usize)>,
    finished: u64,
    /// The first of their errors that a death has caused.
    pub fault: Option<Error>,
}

impl Transfers {
    pub fn add(&mut self, request: OwnedRequest, bytes: usize, held: &mut usize) {
        if !request.has_ended() {
            self.pending.push_back((request, bytes));
            *held += bytes;
        }
    }

    /// How many have been added, leaving out those that were complete then.
    pub fn started(&self) -> u64 {
        self.finished + self.pending.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    /// The last that has been added, unless it has been ended.
    pub fn last(&self) -> Option<Request> {
        self.pending.back().map(|(request, _)| request.id())
    }

    /// The last of the first `count`, unless it is complete.
    pub fn last_of(&self, count: u64) -> Option<Request> {
        let request = self.pending.get(count.checked_sub(self.finished + 1)? as usize)?.0.id();
        request.try_end(Ending::Keep).is_none().then_some(request)
    }

    /// Ends those that are complete, and tells how many have ended so far.
    pub fn reap(&mut self, held: &mut usize) -> u64 {
        while let Some((oldest, bytes)) = self.pending.front_mut()
            && let Some(outcome) = oldest.try_finish()
        {
            self.fault = self.fault.take().or(outcome.error.filter(Error::is_fault));
            *held -= *bytes;
            self.pending.pop_front();
            self.finished += 1;
        }
        self.finished
    }
}
