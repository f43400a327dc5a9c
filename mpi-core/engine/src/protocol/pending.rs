//! What the protocol has yet to do, and what a thread waits for, for those who ask why nothing moves.

use std::sync::Arc;

use mpi_base::{Peer, Reporter};
use mpi_memory::Buffer;

use super::Protocol;
use super::state::{Awaited, State, Step, Trigger};
use super::target::Target;
use crate::matching::{ANY_SOURCE, Envelope};
use crate::request::Request;
use crate::route::{ContextOffset, Destination, Route};

/// An operation that waits for another rank. Each envelope has that rank, and a context of this process.
pub enum Pending {
    /// For a message.
    Receive(Envelope),
    /// For its receiver.
    Send(Envelope),
}

/// A send or a receive that is under way.
#[derive(Clone, Copy)]
pub enum Transfer {
    /// With where it goes.
    Send(Destination),
    /// With its pattern, or with the envelope that it has matched.
    Receive(Envelope),
}

impl Protocol {
    /// The sends and receives that are under way.
    pub fn transfers(&self) -> impl Iterator<Item = (Request, Transfer)> {
        self.requests.entries().filter_map(|(request, _)| Some((request, self.transfer(request)?)))
    }

    /// What a request is doing, if it is a send or a receive that is under way.
    pub fn transfer(&self, request: Request) -> Option<Transfer> {
        match self.requests.peek(request)? {
            State::Sending(send) => Some(Transfer::Send(send.to)),
            State::Posted(posting) | State::Stalled(posting, _) => {
                Some(Transfer::Receive(self.matcher.pattern(*posting)))
            }
            State::Receiving(incoming) => Some(Transfer::Receive(incoming.envelope)),
            _ => None,
        }
    }

    /// Whether a request is a send or a receive that keeps all the memory that it uses alive.
    pub(crate) fn is_self_contained(&self, request: Request) -> bool {
        let is_own = |buffer: &Buffer| buffer.is_empty() || buffer.is_owned();
        let is_own_target = |target: &Target| target.merge.is_none() && is_own(&target.buffer);
        match self.requests.peek(request) {
            Some(State::Sending(send)) => is_own(&send.data),
            Some(State::Posted(posting) | State::Stalled(posting, _)) => {
                is_own_target(&self.matcher.receive(*posting).1)
            }
            Some(State::Receiving(incoming)) => is_own_target(&incoming.target),
            _ => false,
        }
    }

    /// Whether a send or a receive could be matched by a process that is `wanted`, even if its communicator is gone.
    pub fn awaits_any(&self, wanted: impl Fn(Peer) -> bool) -> bool {
        self.transfers().any(|(_, transfer)| match transfer {
            Transfer::Send(to) => wanted(to.peer),
            Transfer::Receive(Envelope { context, source, .. }) => self.contexts.route(context).is_some_and(|route| {
                let sources = if source == ANY_SOURCE { 0..route.size() as i32 } else { source..source + 1 };
                sources.filter_map(|rank| route.peer(rank)).any(&wanted)
            }),
        })
    }

    /// Whether a generalised request is open. What completes it is the program's affair, and may be a signal handler.
    pub fn has_open_general_request(&self) -> bool {
        self.requests.states().any(|state| matches!(state, State::General { complete: false, .. }))
    }

    /// Whether it has work that needs no further call of any program.
    pub fn is_moving(&self) -> bool {
        let moves = |state: &State| match state {
            State::Sending(send) => matches!(send.step, Step::Ending { .. } | Step::Relaying { .. }),
            _ => matches!(state, State::Receiving(_)),
        };
        !self.is_idle() || self.accesses > 0 || self.requests.states().any(moves)
    }

    /// The communicator that has a context, or has had it last.
    pub fn communicator(&self, context: u32) -> Option<(Arc<Reporter>, &Route)> {
        self.contexts.reporter(context).zip(self.contexts.route(context))
    }

    /// The messages that no receive has matched.
    pub fn unexpected(&self) -> impl Iterator<Item = Envelope> {
        self.matcher.messages()
    }

    /// A send knows only the receiver's context, so this looks for the communicator that leads there.
    fn as_sender_sees(&self, to: Destination) -> Option<Envelope> {
        let Envelope { context, source, tag, .. } = to.envelope;
        let offset = ContextOffset::from(context);
        self.contexts.routes().find_map(|(id, route)| {
            let rank = route.rank_of(to.peer).filter(|&rank| route.to(rank, offset, source as usize, tag) == to)?;
            Some(Envelope::new(offset.of(id), rank as i32, tag))
        })
    }

    /// The last of the first few links of a chain of requests that wait for each other. One of another engine ends it.
    fn end_of_chain(&self, first: Request) -> Request {
        let next = |&request: &Request| match self.requests.peek(request)? {
            State::Persistent { active, .. } => *active,
            State::Task(_) => match self.requests.trigger_of(request)? {
                Trigger::Completion(awaited) => Some(awaited),
                _ => None,
            },
            _ => None,
        };
        std::iter::successors(Some(first), next).take(64).last().unwrap_or(first)
    }

    /// The request that the last look for an event has found unfinished, or the one that this waits for in turn.
    pub fn awaited_request(&self) -> Option<Request> {
        let Awaited::Request(request) = self.requests.awaited else { return None };
        Some(self.end_of_chain(request))
    }

    /// The message that the last look for an event has missed.
    pub fn awaited_message(&self) -> Option<Pending> {
        let Awaited::Message(pattern) = self.requests.awaited else { return None };
        Some(Pending::Receive(pattern))
    }

    /// What a request of this engine waits for.
    pub fn pending(&self, request: Request) -> Option<Pending> {
        match self.requests.peek(request)? {
            State::Task(_) => match self.requests.trigger_of(request)? {
                Trigger::Watch { awaited, .. } => Some(Pending::Receive(awaited)),
                _ => None,
            },
            State::Posted(posting) => Some(Pending::Receive(self.matcher.pattern(*posting))),
            State::Sending(send) => self.as_sender_sees(send.to).map(Pending::Send),
            _ => None,
        }
    }
}
