//! How long a thread has waited for other ranks, as against moving data. It runs only for a profiler.
//!
//! A wait is a row of rounds of progress. A *lull* is a stretch of those in which nothing moves. The first lull of a call
//! is waiting. A later one is only if it is long, since the chunks of a long message have short lulls between them.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::system;

/// In seconds.
const LONG_LULL: f64 = 20e-6;

static IS_ON: AtomicBool = AtomicBool::new(false);

/// What a thread has done since the last [`take`].
#[derive(Clone, Copy, Default)]
pub struct Reading {
    /// The seconds that it has waited.
    pub waited: f64,
    /// Whether a test or a probe has found nothing, and nothing to do.
    pub has_polled_in_vain: bool,
    lull: f64,
    last_round: f64,
}

thread_local! {
    static READING: Cell<Reading> =
        const { Cell::new(Reading { waited: 0.0, has_polled_in_vain: false, lull: 0.0, last_round: 0.0 }) };
}

impl Reading {
    fn after_lull(self) -> Self {
        let counts = self.waited == 0.0 || self.lull >= LONG_LULL;
        Self { waited: self.waited + if counts { self.lull } else { 0.0 }, lull: 0.0, ..self }
    }
}

/// Starts it for all threads.
pub fn start() {
    IS_ON.store(true, Relaxed);
}

/// Reads that of this thread, and sets it to zero.
pub fn take() -> Reading {
    READING.take().after_lull()
}

/// Called before each round of a wait, with whether the last one has found nothing to do.
#[inline(always)]
pub(crate) fn note_round(follows_idle_one: bool) {
    #[cold]
    fn note(follows_idle_one: bool) {
        let (before, now) = (READING.get(), system::time());
        let lengthened = || Reading { lull: before.lull + (now - before.last_round), ..before };
        let reading = if follows_idle_one && before.last_round > 0.0 { lengthened() } else { before.after_lull() };
        READING.set(Reading { last_round: now, ..reading });
    }
    if IS_ON.load(Relaxed) {
        note(follows_idle_one);
    }
}

#[inline(always)]
pub(crate) fn note_poll_in_vain() {
    if IS_ON.load(Relaxed) {
        READING.set(Reading { has_polled_in_vain: true, ..READING.get() });
    }
}
