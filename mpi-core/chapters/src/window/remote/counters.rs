//! The fences that a rank has passed, and the active messages that it has served.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::window::tag::FIRST_ACTIVE;

/// What the service and the calls of its rank tell each other. The counts wrap.
#[derive(Default)]
pub(super) struct Counters {
    pub fences: AtomicU32,
    /// Only the service writes it, or the server while that is parked.
    pub served: AtomicU32,
}

impl Counters {
    /// That of the active messages that this rank now sends and serves. A thread may read it and then lose its CPU for
    /// several fences, so a tag does not come back soon.
    pub fn tag(&self) -> i32 {
        FIRST_ACTIVE + (self.fences.load(Acquire) % (1 << 30)) as i32
    }

    pub fn count_served(&self) {
        self.served.store(self.served.load(Relaxed).wrapping_add(1), Release);
    }
}

#[cfg(test)]
mod tests {
    use super::Counters;

    #[test]
    fn a_tag_from_some_fences_ago_matches_no_message() {
        let tag = |fences: u32| Counters { fences: fences.into(), ..Counters::default() }.tag();
        assert!((1..1000).all(|later| tag(later) != tag(0) && tag(u32::MAX - later) != tag(0)));
    }
}
