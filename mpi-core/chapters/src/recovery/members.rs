//! The members of a communicator under numbers that all of them share, and the letters that they send each other.

use mpi_base::{Peer, report};
use mpi_engine::{Destination, Engine, Envelope, Membership, Route};
use mpi_fabric::foreign::Identity;
use mpi_memory::Buffer;
use serde::{Deserialize, Serialize};

use super::consensus::Note;

/// Which of a communicator's two series of decisions.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Series {
    /// Those that the program asks for.
    Program,
    /// The meetings at the end of MPI.
    Farewell,
}

/// Which communicator a letter is about, and which of its members it passes between.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Heading {
    pub identity: u64,
    /// Where the receiver finds the communicator, unless that has been freed and its id used again.
    pub engine: usize,
    pub id: u32,
    pub sender: u32,
    pub receiver: u32,
}

/// A process, as the job and the rank of its [`Identity`].
pub(super) type Process = (u64, u32);

/// A message in the context of recovery.
#[derive(Serialize, Deserialize)]
pub(super) enum Letter {
    /// With the sender, for the next kind.
    Revoked(Heading, Process),
    /// The receiver of that does not know the communicator.
    Returned(Heading),
    Note(Heading, Series, Note),
    /// A process of another job has aborted with this code, and wants these ended too.
    Abort(i32, Vec<Process>),
}

pub(super) fn process_of(peer: Peer) -> Process {
    let Identity { job, rank } = Identity::of(Engine::first().job(), peer);
    (job, rank)
}

impl Letter {
    /// Sends it. It goes on by itself, and is dropped if the receiver has died.
    pub fn send(&self, peer: Peer) {
        let to = Destination { peer, envelope: Envelope::new(Engine::recovery_context(), 0, 0), origin: 0 };
        let bytes = postcard::to_allocvec(self).expect("a letter has only numbers and lists");
        if let Err(error) = Engine::first().send(to, &Buffer::adopting(bytes.into()), false) {
            // The others would wait for it for ever.
            report::abort(1, &format!("{} cannot take part in a recovery: {error}.", report::whereabouts()));
        }
    }
}

/// The two groups of an intercommunicator are numbered one after the other.
pub(super) struct Members {
    pub membership: Membership,
    /// Which of the groups this process is in.
    pub own_group: usize,
    pub own: u32,
}

impl Members {
    pub fn new(membership: Membership) -> Self {
        let first_of = |route: &Route| process_of(route.group().peer(0));
        let own_group = usize::from(first_of(&membership.routes.within) > first_of(&membership.routes.across));
        let mut members = Self { membership, own_group, own: 0 };
        members.own = members.number_of(Engine::first().job().rank).expect("a process is in its communicators");
        members
    }

    /// Each group, with the number of its first member.
    pub fn groups(&self) -> impl Iterator<Item = (u32, &Route)> {
        let routes = &self.membership.routes;
        let [first, second] = [0, 1].map(|group| if group == self.own_group { &routes.within } else { &routes.across });
        [(0, first)].into_iter().chain(routes.is_inter.then_some((first.size() as u32, second)))
    }

    pub fn count(&self) -> u32 {
        self.groups().map(|(_, route)| route.size() as u32).sum()
    }

    pub fn number_of(&self, peer: Peer) -> Option<u32> {
        self.groups().find_map(|(first, route)| Some(first + route.rank_of(peer)? as u32))
    }

    /// Sends a member the letter that `write` makes of a heading.
    pub fn send(&self, receiver: u32, write: impl FnOnce(Heading) -> Letter) {
        let Some((first, route)) = self.groups().take_while(|&(first, _)| first <= receiver).last() else { return };
        let (Membership { engine, routes, .. }, rank) = (&self.membership, (receiver - first) as usize);
        let (identity, engine, id) = (routes.identity(), engine.number(), route.id(rank));
        write(Heading { identity, engine, id, sender: self.own, receiver }).send(route.group().peer(rank));
    }
}
