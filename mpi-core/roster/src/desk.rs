//! The desk at which ranks use the names that `mpiexec` keeps for all hosts. It serves one at a time.

use std::sync::atomic::Ordering::SeqCst;

use rustix::thread::futex;
use serde::{Deserialize, Serialize};

use crate::table::{Header, wake_all};

// The stages of the desk.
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

    /// A rank's side. `ring` rouses `mpiexec`.
    pub fn ask(&self, query: &Query, ring: impl FnOnce()) -> Option<Vec<u8>> {
        let bytes = postcard::to_allocvec(query).ok()?;
        self.advance(FREE, TAKEN);
        self.desk.store(&bytes);
        self.pass_on(ASKED);
        ring();
        self.advance(ANSWERED, TAKEN);
        let answer = self.desk.load();
        self.pass_on(FREE);
        postcard::from_bytes(&answer).ok()?
    }

    pub fn take_query(&self) -> Option<Query> {
        self.desk_stage.compare_exchange(ASKED, HEARD, SeqCst, SeqCst).ok()?;
        postcard::from_bytes(&self.desk.load()).inspect_err(|_| self.reply(None)).ok()
    }

    pub fn reply(&self, answer: Option<&[u8]>) {
        self.desk.store(&postcard::to_allocvec(&answer).unwrap_or_default());
        self.pass_on(ANSWERED);
    }
}
