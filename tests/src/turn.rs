//! Sharing the CPUs among the tests.
//!
//! `tests/check` gives every test a thread at once, and each job and each tool waits here for its turn. So those that
//! sleep overlap with those that compute, while the machine is never more crowded than [`LOAD_PER_CPU`] allows.

use std::sync::{Condvar, LazyLock, Mutex};
use std::thread::available_parallelism;

/// Two commands that compute. One would leave its CPU idle whenever it starts, ends or waits.
const LOAD_PER_CPU: usize = 8;

/// What a command asks of the CPUs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Demand {
    /// It mostly sleeps.
    Little,
    /// It waits for launchers or a network for much of its time.
    Some,
    /// It computes.
    Much,
    /// Two ranks race each other only if each has a core, so a pair runs alone. It lets all others go first, since the
    /// CPUs idle while the last of those ends.
    All,
}

struct Queue {
    /// That of the commands that run.
    load: usize,
    /// How many commands wait that can share the CPUs.
    sharers: usize,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { load: 0, sharers: 0 });
static FOR_SHARERS: Condvar = Condvar::new();
static FOR_PAIRS: Condvar = Condvar::new();
static FULL: LazyLock<usize> = LazyLock::new(|| LOAD_PER_CPU * available_parallelism().map_or(1, usize::from));

/// The right to run one command.
pub(crate) struct Turn {
    load: usize,
}

impl Turn {
    pub fn wait(demand: Demand) -> Self {
        let load = match demand {
            Demand::Little => 1,
            Demand::Some => 2,
            Demand::Much => 4,
            Demand::All => *FULL,
        };
        let mut queue = QUEUE.lock().unwrap();
        if demand == Demand::All {
            queue = FOR_PAIRS.wait_while(queue, |queue| queue.load > 0 || queue.sharers > 0).unwrap();
        } else {
            queue.sharers += 1;
            queue = FOR_SHARERS.wait_while(queue, |queue| queue.load >= *FULL).unwrap();
            queue.sharers -= 1;
        }
        queue.load += load;
        queue.call_next();
        Self { load }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut queue = QUEUE.lock().unwrap();
        queue.load -= self.load;
        queue.call_next();
    }
}

impl Queue {
    /// Wakes one command that can start. That one wakes the next.
    fn call_next(&self) {
        if self.sharers > 0 && self.load < *FULL {
            FOR_SHARERS.notify_one();
        } else if self.load == 0 {
            FOR_PAIRS.notify_one();
        }
    }
}
