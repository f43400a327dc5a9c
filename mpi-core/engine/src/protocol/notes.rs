//! Messages that carry a note from the sender's checker to the receiver's.
//!
//! Such a message is always a rendezvous, and its note is a part of the RTS. So a note is matched, cancelled and left
//! unreceived just as its message is, and a receiver with no checker gets the data all the same.

use std::any::Any;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mpi_base::{Peer, Result};

use super::wire::Rts;
use crate::matching::Envelope;
use crate::request::Request;

/// The most bytes of a note.
pub const LONGEST_NOTE: usize = 3072;

static ARE_WANTED: AtomicBool = AtomicBool::new(false);

/// From now on, keeps the notes that come. MPI need not have started.
pub fn want_notes() {
    ARE_WANTED.store(true, Relaxed);
}

/// What the checker knows of a receive. It comes back with the note of the message that the receive matches.
pub type Expectation = Box<dyn Any + Send>;

/// A message that has come with a note.
pub struct NotedMessage {
    /// The process that has sent it.
    pub sender: Peer,
    /// Its envelope.
    pub envelope: Envelope,
    /// The note.
    pub note: Box<[u8]>,
    /// Whether it has come before its receive.
    pub was_unexpected: bool,
    /// That of its receive, once it has one.
    pub expectation: Option<Expectation>,
}

#[derive(Default)]
pub(super) struct Notes {
    unmatched: HashMap<Rts, NotedMessage>,
    expectations: HashMap<Request, Expectation>,
    matched: Vec<(Request, NotedMessage)>,
}

impl Notes {
    pub fn on_arrival(&mut self, envelope: Envelope, rts: Rts, note: Box<[u8]>, was_unexpected: bool) {
        if ARE_WANTED.load(Relaxed) {
            let message = NotedMessage { sender: rts.sender, envelope, note, was_unexpected, expectation: None };
            self.unmatched.insert(rts, message);
        }
    }

    #[inline]
    pub fn on_match(&mut self, rts: &Rts, receive: Request) {
        if !self.unmatched.is_empty()
            && let Some(message) = self.unmatched.remove(rts)
        {
            self.matched.push((receive, NotedMessage { expectation: self.expectations.remove(&receive), ..message }));
        }
    }

    pub fn on_cancel(&mut self, rts: &Rts) {
        self.unmatched.remove(rts);
    }

    /// For a receive that will match no note, or whose number is about to be used again.
    pub fn forget(&mut self, receive: Request) {
        self.expectations.remove(&receive);
    }

    /// For a receive that has just started, and may have matched as it did.
    pub fn expect(&mut self, receive: Request, expectation: Expectation) {
        match self.matched.last_mut().filter(|(request, it)| *request == receive && it.expectation.is_none()) {
            Some((_, message)) => message.expectation = Some(expectation),
            None => _ = self.expectations.insert(receive, expectation),
        }
    }
}

impl super::Protocol {
    /// Has `start` start a receive, and keeps its expectation.
    pub(crate) fn expecting(
        &mut self,
        expectation: Expectation,
        start: impl FnOnce(&mut Self) -> Result<Request>,
    ) -> Result<Request> {
        // An earlier receive with the same number may have matched a message that had no note.
        self.requests.next().into_iter().for_each(|next| self.notes.forget(next));
        let receive = start(self)?;
        self.notes.expect(receive, expectation);
        Ok(receive)
    }

    pub(crate) fn take_matched_notes(&mut self) -> Vec<NotedMessage> {
        self.notes.matched.drain(..).map(|(_, message)| message).collect()
    }

    pub(crate) fn take_unmatched_notes(&mut self) -> Vec<NotedMessage> {
        self.notes.unmatched.drain().map(|(_, message)| message).collect()
    }
}
