//! From a rank of a communicator to a process and a matching context.
//!
//! Each process chooses its own context id for a communicator, and a sender uses the receiver's.

use std::sync::Arc;

use mpi_base::{Group, Peer};

use crate::matching::Envelope;

/// The kinds of traffic on one communicator. Each has a context of its own, so they never match each other.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ContextOffset {
    /// The program's own messages.
    PointToPoint,
    /// The steps of collectives.
    Collective,
    /// The steps of an intercommunicator's collective that stay within one of its groups.
    WithinGroup,
    /// Making a communicator under a tag of the user's.
    Creation,
    /// Pairing a partitioned send with its receive, under a tag of the user's.
    Pairing,
    /// The partitions of such a pair, under a tag that the sender has chosen.
    Partitions,
    /// What the checker's ranks tell each other.
    Check,
}

/// One is spare, since a power of two is the cheapest to multiply by.
pub(crate) const OFFSETS: u32 = 8;

impl ContextOffset {
    /// The matching context at this offset from the communicator with this id.
    #[inline(always)]
    pub fn of(self, id: u32) -> u32 {
        id * OFFSETS + self as u32
    }
}

impl From<u32> for ContextOffset {
    /// The offset of a context.
    fn from(context: u32) -> Self {
        use ContextOffset::*;
        [PointToPoint, Collective, WithinGroup, Creation, Pairing, Partitions, Check, Check]
            [(context % OFFSETS) as usize]
    }
}

/// Where a message goes: the process, and the envelope as that process will see it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Destination {
    /// The receiver.
    pub peer: Peer,
    /// With the receiver's context, and the sender's rank.
    pub envelope: Envelope,
}

impl Destination {
    /// The same, for a message with a checksum.
    #[inline(always)]
    pub fn with_checksum(self, checksum: u32) -> Self {
        Self { envelope: Envelope { checksum, ..self.envelope }, ..self }
    }
}

/// The context id that each member of a group has chosen.
#[derive(Clone)]
enum Ids {
    Same(u32),
    Each(Arc<[u32]>),
}

impl FromIterator<u32> for Ids {
    fn from_iter<T: IntoIterator<Item = u32>>(ids: T) -> Self {
        let ids: Vec<u32> = ids.into_iter().collect();
        if ids.iter().all(|&id| id == ids[0]) { Self::Same(ids[0]) } else { Self::Each(ids.into()) }
    }
}

/// How to reach the members of a group on one communicator.
#[derive(Clone)]
pub struct Route {
    group: Group,
    ids: Ids,
}

impl Route {
    /// From the peer and the context id of each member, of which there is at least one.
    pub fn new(members: impl Iterator<Item = (Peer, u32)> + Clone) -> Self {
        Self::with_ids(members.clone().map(|(peer, _)| peer).collect(), members.map(|(_, id)| id))
    }

    /// From a group, and the context id of each member.
    pub fn with_ids(group: Group, ids: impl IntoIterator<Item = u32>) -> Self {
        Self { group, ids: ids.into_iter().collect() }
    }

    /// For a group whose members all have this context id.
    pub fn with_id(group: Group, id: u32) -> Self {
        Self { group, ids: Ids::Same(id) }
    }

    /// The members.
    pub fn group(&self) -> &Group {
        &self.group
    }

    /// How many members it has.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.group.size()
    }

    /// The process with a rank, if there is one.
    pub fn peer(&self, rank: i32) -> Option<Peer> {
        ((rank as usize) < self.size()).then(|| self.group.peer(rank as usize))
    }

    /// The rank of a process, if it is a member.
    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        self.group.rank_of(peer)
    }

    /// Where a message from rank `source` to rank `rank` goes.
    #[inline(always)]
    pub fn to(&self, rank: usize, offset: ContextOffset, source: usize, tag: i32) -> Destination {
        let id = match &self.ids {
            Ids::Same(id) => *id,
            Ids::Each(ids) => ids[rank],
        };
        let envelope = Envelope::new(offset.of(id), source as i32, tag);
        Destination { peer: self.group.peer(rank), envelope }
    }
}
