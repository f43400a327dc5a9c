//! Tells whether a rank has lost its CPU to the work of other ranks, or to a *hog*: a process that never gives way.
//!
//! A rank notes the time at its CPU as it gives way, and whichever gets that CPU next looks how long ago that was. Any
//! time between the two has gone to no rank that waits.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mpi_base::system;

use super::Host;
use super::layout::CpuState;

/// The least that a scheduler lets a busy process run.
pub const TIME_SLICE: Duration = Duration::from_millis(1);

impl CpuState {
    fn leave(&self, now: u64) {
        self.left_at.store(now, Relaxed);
    }

    /// Whether a hog has had it between two times.
    fn come_back(&self, left: u64, now: u64) -> bool {
        let since = self.left_at.load(Relaxed);
        self.left_at.store(0, Relaxed);
        if since != 0 && Duration::from_nanos(now.saturating_sub(since)) >= TIME_SLICE {
            self.hogged_since.store(since, Relaxed);
        }
        self.hogged_since.load(Relaxed) >= left
    }
}

impl Host {
    /// Runs a call that yields or sleeps. True if the host is crowded and a hog has had the CPU meanwhile, or during a
    /// sleep perhaps nobody.
    #[inline]
    pub fn give_cpu(&self, rest: impl FnOnce()) -> bool {
        if !self.crowded {
            rest();
            return false;
        }
        let cpu = || &self.layout.cpu_states[rustix::thread::sched_getcpu() % self.layout.cpu_states.len()];
        let left = system::nanoseconds();
        cpu().leave(left);
        rest();
        cpu().come_back(left, system::nanoseconds())
    }
}

#[cfg(test)]
mod tests {
    use super::{CpuState, TIME_SLICE};
    use crate::host::sync::AtomicU64;

    const SLICE: u64 = TIME_SLICE.as_nanos() as u64;

    fn cpu() -> CpuState {
        CpuState { left_at: AtomicU64::new(0), hogged_since: AtomicU64::new(0) }
    }

    #[test]
    fn a_rank_that_works_for_long_is_no_hog() {
        let cpu = cpu();
        cpu.leave(10);
        assert!(!cpu.come_back(5, 11));
        cpu.leave(9 * SLICE);
        assert!(!cpu.come_back(10, 9 * SLICE + 1));
    }

    #[test]
    fn each_rank_that_has_waited_behind_a_hog_hears_of_it_once() {
        let cpu = cpu();
        cpu.leave(10);
        cpu.leave(20);
        assert!(cpu.come_back(10, 20 + SLICE));
        cpu.leave(30 + SLICE);
        assert!(cpu.come_back(20, 31 + SLICE));
        cpu.leave(40 + SLICE);
        assert!(!cpu.come_back(30 + SLICE, 41 + SLICE));
    }
}
