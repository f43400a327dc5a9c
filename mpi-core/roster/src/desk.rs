//! The desk at which ranks use the names that `mpiexec` keeps for all hosts. It serves one at a time.

use std::sync::atomic::Ordering::SeqCst;

use rustix::thread::futex;
use serde::{Deserialize, Serialize};

use crate::table::{Header, wake_all};

// The stages of the desk. The bits above them hold the rank that is there plus one, or zero for an `mpiexec`.
const STAGE_BITS: u32 = 3;
const STAGE: u32 = (1 << STAGE_BITS) - 1;
const FREE: u32 = 0;
const TAKEN: u32 = 1;
const ASKED: u32 = 2;
const HEARD: u32 = 3;
const ANSWERED: u32 = 4;

/// What to do with a name. The answer is the value that it had before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Query {
    /// Give it this value, unless it has one. Both together may have some 2,000 bytes.
    Publish(String, Vec<u8>),
    /// Forget it.
    Unpublish(String),
    /// Nothing.
    Lookup(String),
}

impl Header {
    fn advance(&self, from: u32, to: u32) {
        while let Err(seen) = self.desk_stage.compare_exchange(from, to, SeqCst, SeqCst) {
            // Each way that this can end means "look again".
            _ = futex::wait(&self.desk_stage, futex::Flags::empty(), seen, None);
        }
    }

    fn pass_on(&self, stage: u32) {
        self.desk_stage.store(stage, SeqCst);
        wake_all(&self.desk_stage);
    }

    /// The side of a rank, or of the `mpiexec` of a spawned job. `ring` rouses `mpiexec`.
    pub fn ask(&self, rank: Option<u32>, query: &Query, ring: impl FnOnce()) -> Option<Vec<u8>> {
        let bytes = postcard::to_allocvec(query).ok()?;
        let holder = rank.map_or(0, |rank| (rank + 1) << STAGE_BITS);
        self.advance(FREE, holder | TAKEN);
        self.desk.store(&bytes);
        self.pass_on(holder | ASKED);
        ring();
        self.advance(holder | ANSWERED, holder | TAKEN);
        let answer = self.desk.load();
        self.pass_on(FREE);
        postcard::from_bytes(&answer).ok()?
    }

    pub fn take_query(&self) -> Option<(Option<u32>, Query)> {
        let hear = |word: u32| (word & STAGE == ASKED).then_some(word & !STAGE | HEARD);
        let rank = (self.desk_stage.fetch_update(SeqCst, SeqCst, hear).ok()? >> STAGE_BITS).checked_sub(1);
        Some((rank, postcard::from_bytes(&self.desk.load()).inspect_err(|_| self.reply(None)).ok()?))
    }

    pub fn reply(&self, answer: Option<&[u8]>) {
        self.desk.store(&postcard::to_allocvec(&answer).unwrap_or_default());
        self.pass_on(self.desk_stage.load(SeqCst) & !STAGE | ANSWERED);
    }

    /// Frees the desk if the rank that is there has died, unless its answer has yet to come.
    pub fn clear_desk(&self, is_dead: impl Fn(u32) -> bool) {
        let word = self.desk_stage.load(SeqCst);
        if word & STAGE != HEARD && (word >> STAGE_BITS).checked_sub(1).is_some_and(is_dead) {
            self.pass_on(FREE);
        }
    }
}
