//! What watches the engine: the detector of deadlocks, and the tool interface.

pub mod deadlock;
pub mod tool;

use std::time::Instant;

use mpi_engine::{LongWait, Observer};

/// All of them, as the engine's one observer.
pub(crate) struct Observers;

impl Observer for Observers {
    fn on_events(&self) {
        tool::deliver_events();
    }

    fn on_polling(&self, engine: usize) {
        deadlock::while_polling(engine);
    }

    fn on_long_wait(&self, wait: &mut LongWait, now: Instant) {
        deadlock::look_at(wait, now);
    }
}
