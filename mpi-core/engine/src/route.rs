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
    /// Revoking and agreeing. Those of all communicators use that of the first, which is never freed.
    Recovery,
}

/// A power of two is the cheapest to multiply by.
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
        [PointToPoint, Collective, WithinGroup, Creation, Pairing, Partitions, Check, Recovery]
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
    /// The serial number of the sender's [`ContextId`].
    pub origin: u32,
}

/// What a process tells the others of a new communicator: its context id, and a serial number that tells this use of the
/// id from all others.
pub type ContextId = [u32; 2];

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

/// How to reach the members of a group on one communicator.
#[derive(Clone)]
pub struct Route {
    group: Group,
    ids: Ids,
    origin: u32,
    /// A sum over the members' serial numbers.
    identity: u64,
}

/// The ways to the members of a communicator.
#[derive(Clone)]
pub struct Routes {
    /// To the ranks that calls name: for an intercommunicator, those of the other group.
    pub across: Route,
    /// To those of this process's group.
    pub within: Route,
    /// Whether the two differ.
    pub is_inter: bool,
}

impl Routes {
    /// For the process with this id.
    pub fn new([_, origin]: ContextId, within: Route, remote: Option<Route>) -> Self {
        let (within, is_inter) = (Route { origin, ..within }, remote.is_some());
        Self { across: remote.map_or_else(|| within.clone(), |remote| Route { origin, ..remote }), within, is_inter }
    }

    /// A number that all members have for the communicator, and for no other.
    pub fn identity(&self) -> u64 {
        self.within.identity.wrapping_add(if self.is_inter { self.across.identity } else { 0 })
    }

    /// Whether a process is in either group.
    pub fn contains(&self, peer: Peer) -> bool {
        self.across.rank_of(peer).or_else(|| self.within.rank_of(peer)).is_some()
    }
}

/// Spreads a serial number over a word, so that unlike sets of them have unlike sums.
fn scramble(serial: u32) -> u64 {
    let word = u64::from(serial).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (word ^ word >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93)
}

impl Route {
    /// From the peer and the context id of each member, of which there is at least one.
    pub fn new(members: impl Iterator<Item = (Peer, ContextId)> + Clone) -> Self {
        Self::with_ids(members.clone().map(|(peer, _)| peer).collect(), members.map(|(_, id)| id))
    }

    /// From a group, and the context id of each member.
    pub fn with_ids(group: Group, ids: impl IntoIterator<Item = ContextId>) -> Self {
        let mut identity = 0u64;
        let note = |[id, serial]: ContextId| {
            identity = identity.wrapping_add(scramble(serial));
            id
        };
        let ids: Vec<u32> = ids.into_iter().map(note).collect();
        let ids = if ids.iter().all(|&id| id == ids[0]) { Ids::Same(ids[0]) } else { Ids::Each(ids.into()) };
        Self { group, ids, origin: 0, identity }
    }

    /// For a group whose members all have this context id, and have it for good.
    pub fn with_id(group: Group, id: u32) -> Self {
        Self { group, ids: Ids::Same(id), origin: 0, identity: id.into() }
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

    /// The context id of a member.
    #[inline(always)]
    pub fn id(&self, rank: usize) -> u32 {
        match &self.ids {
            Ids::Same(id) => *id,
            Ids::Each(ids) => ids[rank],
        }
    }

    /// Where a message from rank `source` to rank `rank` goes.
    #[inline(always)]
    pub fn to(&self, rank: usize, offset: ContextOffset, source: usize, tag: i32) -> Destination {
        let envelope = Envelope::new(offset.of(self.id(rank)), source as i32, tag);
        Destination { peer: self.group.peer(rank), envelope, origin: self.origin }
    }
}
