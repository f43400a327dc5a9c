//! What the time of past yields shows about who else wants this thread's CPU, and so how the next waits should rest.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use mpi_fabric::host::hogs::TIME_SLICE;

/// A yield that takes this long has let another thread run.
const BRIEF: Duration = Duration::from_micros(2);
/// For how many waits one such yield counts. So does one of a whole time slice, after which a rank that sleeps would have got
/// its CPU back sooner.
const WAITS: u32 = 200;
/// On a crowded host a hog may just be a rank that computes, and sleeping is dear. So it takes this score
/// there, to which a slow yield adds 3 and of which each wait takes 1. Each further point doubles the waits that sleep.
const BUSY_PROCESS: u32 = 8;

/// Threads may lose each other's updates, which does no harm.
#[derive(Default)]
pub(crate) struct Yields {
    /// How many waits are left that yield at once, and that sleep at once.
    unspun: AtomicU32,
    unyielding: AtomicU32,
    score: AtomicU32,
}

fn take_one(counter: &AtomicU32) {
    counter.store(counter.load(Relaxed).saturating_sub(1), Relaxed);
}

impl Yields {
    /// False while threads of the job take turns at this CPU, so that spinning only keeps the awaited one from running.
    #[inline(always)]
    pub fn may_spin(&self) -> bool {
        self.unspun.load(Relaxed) == 0
    }

    /// False while a busy process shares this CPU.
    pub fn may_yield(&self) -> bool {
        self.unyielding.load(Relaxed) == 0
    }

    /// Counts a wait that begins to rest.
    pub fn count_wait(&self) {
        take_one(&self.unspun);
        take_one(if self.may_yield() { &self.score } else { &self.unyielding });
    }

    /// Notes the first yield of a wait in a process with several threads. A later one would sooner or later meet an
    /// interrupt.
    pub fn note_first(&self, time: Duration) {
        if (BRIEF..TIME_SLICE).contains(&time) {
            self.unspun.store(WAITS, Relaxed);
        }
    }

    /// Notes any yield of a rank that has a CPU of its own.
    pub fn note(&self, time: Duration) {
        // A single slow one may have gone to the kernel, or to the host of a virtual machine.
        if time >= TIME_SLICE {
            self.unyielding.store(if self.raise_score() <= 3 { 0 } else { WAITS }, Relaxed);
        }
    }

    /// Notes a yield on a crowded host that has gone to a hog.
    pub fn note_hog(&self) {
        self.unyielding.store(self.raise_score().checked_sub(BUSY_PROCESS).map_or(0, |excess| 8 << excess), Relaxed);
    }

    fn raise_score(&self) -> u32 {
        let score = (self.score.load(Relaxed) + 3).min(BUSY_PROCESS + 7);
        self.score.store(score, Relaxed);
        score
    }
}

#[cfg(test)]
mod tests {
    use super::{TIME_SLICE, Yields};

    /// How many of 10,000 waits on a crowded host sleep at once, if one in `period` of the others has a slow yield.
    fn sleeping(period: u32) -> usize {
        let (yields, mut count) = (Yields::default(), 0);
        let wait = |_: &u32| {
            let sleeps = !yields.may_yield();
            yields.count_wait();
            count += u32::from(!sleeps);
            if !sleeps && count % period == 0 {
                yields.note_hog();
            }
            sleeps
        };
        (0..10_000).filter(wait).count()
    }

    #[test]
    fn a_rank_with_a_cpu_of_its_own_sleeps_at_once_only_after_a_second_slow_yield() {
        let yields = Yields::default();
        for _ in 0..3 {
            (0..10).for_each(|_| yields.count_wait());
            yields.note(TIME_SLICE);
            assert!(yields.may_yield());
        }
        yields.count_wait();
        yields.note(TIME_SLICE);
        assert!(!yields.may_yield());
    }

    #[test]
    fn a_busy_process_makes_a_crowded_job_sleep_and_its_own_computing_does_not() {
        assert!(sleeping(1) > 9900 && sleeping(2) > 9900);
        assert_eq!(sleeping(4), 0);
    }
}
