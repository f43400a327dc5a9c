//! The one way by which a higher layer hears of what the engine does.

use std::time::Instant;

/// What watches an engine, such as a detector of deadlocks or a tool. It is called with the engine unlocked.
pub trait Observer: Sync {
    /// Events wait to be taken.
    fn on_events(&self);
    /// Called now and then from a program's loop of tests that fail, with the number of their engine.
    fn on_polling(&self, engine: usize);
    /// A sleep has ended, and the thread has then made progress and looked for its event in vain.
    fn on_long_wait(&self, wait: &mut LongWait, now: Instant);
}

/// One thread's stay in a wait in which nothing moves. The observer keeps its notes in it.
#[derive(Clone, Copy)]
pub struct LongWait {
    /// The number of the engine that it waits on.
    pub engine: usize,
    /// When its first sleep ended.
    pub since: Instant,
    /// When the observer has last looked at it.
    pub last_look: Option<Instant>,
    /// Whether the user has been told of it.
    pub has_reported: bool,
}
