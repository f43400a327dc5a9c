//! The fast path of the tests and probes that a program polls with.

use std::ops::ControlFlow;

use super::{Engine, Inner};
use crate::protocol::Protocol;

/// Of this many tests that fail, one looks whether `mpiexec` asks what for.
pub(crate) const POLLS_PER_ANSWER: u32 = 1024;

/// What the fast path of a test or a probe gives.
pub enum Tested<T> {
    /// What it has looked for.
    Found(T),
    /// Nothing has come.
    InVain,
}

impl<T> From<Tested<T>> for Option<T> {
    #[inline(always)]
    fn from(tested: Tested<T>) -> Self {
        if let Tested::Found(found) = tested { Some(found) } else { None }
    }
}

impl Engine {
    /// Asks `find`, and again if a packet has come. That breaks with its value, or with none if the call needs the general path.
    #[inline(always)]
    pub(crate) fn fast_test<T>(
        &self,
        mut find: impl FnMut(&mut Protocol) -> ControlFlow<Option<T>>,
    ) -> Option<Tested<T>> {
        self.fast_wait(
            #[inline(always)]
            |Inner { job, transport, protocol, tasks, polls, .. }, patience| {
                // A profiler leaves no patience, since it times the rounds of progress.
                let must_give_way =
                    patience <= 1 || job.host.crowded || job.host.is_really_crowded() || self.is_shared();
                let must_serve = tasks.live > 0 || Self::has_siblings() || protocol.may_fetch();
                let must_answer = polls.wrapping_add(1).is_multiple_of(POLLS_PER_ANSWER);
                (!must_give_way && !must_serve && !must_answer).then_some(())?;
                if let ControlFlow::Break(found) = find(protocol) {
                    return found.map(Tested::Found);
                }
                if protocol.receive_one(transport) {
                    return find(protocol).break_value()?.map(Tested::Found);
                }
                *polls = polls.wrapping_add(1);
                Some(Tested::InVain)
            },
        )
    }
}
