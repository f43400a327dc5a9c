//! Ordered sets of processes.

use std::sync::{Arc, OnceLock};

use crate::object::annex::Annexes;
use crate::peer::{self, PROC_NULL, Peer};
use crate::{Result, ensure};

/// How two groups or communicators relate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Similarity {
    /// They are the same.
    Identical,
    /// They are two communicators of identical groups.
    Congruent,
    /// They have the same members in another order.
    Similar,
    /// They have different members.
    Unequal,
}

/// An ordered set of processes. A regular one takes no memory for its members.
#[derive(Clone, Default)]
pub struct Group {
    size: u32,
    first: Peer,
    /// From one member to the next, wrapping, unless they are listed.
    step: u32,
    listed: Option<Arc<Listed>>,
    /// What the session that it comes from keeps for its communicators.
    session: Option<Arc<Annexes>>,
}

struct Listed {
    peers: Box<[Peer]>,
    /// The ranks in the order of their peers.
    by_peer: OnceLock<Box<[u32]>>,
}

impl FromIterator<Peer> for Group {
    fn from_iter<T: IntoIterator<Item = Peer>>(peers: T) -> Self {
        let peers: Box<[Peer]> = peers.into_iter().collect();
        let (size, first) = (peers.len() as u32, peers.first().copied().unwrap_or(0));
        let step = peers.get(1).map_or(1, |second| second.wrapping_sub(first));
        let regular = peers.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step);
        Self {
            size,
            first,
            step,
            listed: (!regular).then(|| Arc::new(Listed { peers, by_peer: OnceLock::new() })),
            session: None,
        }
    }
}

impl Group {
    /// The processes from one on.
    pub fn consecutive(first: Peer, size: u32) -> Self {
        Self { size, first, step: 1, listed: None, session: None }
    }

    /// The same members, as a group that comes from a session.
    pub fn in_session(self, session: Option<Arc<Annexes>>) -> Self {
        Self { session, ..self }
    }

    /// What its session keeps for communicators, if it comes from one.
    pub fn session(&self) -> Option<&Arc<Annexes>> {
        self.session.as_ref()
    }

    fn derive(&self, peers: impl Iterator<Item = Peer>) -> Self {
        Self::from_iter(peers).in_session(self.session.clone())
    }

    /// The number of members.
    #[inline]
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The member with a rank.
    #[inline(always)]
    pub fn peer(&self, rank: usize) -> Peer {
        match &self.listed {
            None => self.first.wrapping_add(self.step.wrapping_mul(rank as u32)),
            Some(listed) => listed.peers[rank],
        }
    }

    /// The members in order.
    pub fn peers(&self) -> impl Iterator<Item = Peer> {
        (0..self.size()).map(|rank| self.peer(rank))
    }

    /// The rank of a process, if it is a member.
    #[inline]
    pub fn rank_of(&self, peer: Peer) -> Option<usize> {
        match self.listed {
            None if self.step == 1 => Some(peer.wrapping_sub(self.first) as usize).filter(|&rank| rank < self.size()),
            _ => self.search(peer),
        }
    }

    /// The same, where the members are not consecutive.
    fn search(&self, peer: Peer) -> Option<usize> {
        let Some(Listed { peers, by_peer }) = self.listed.as_deref() else {
            let rank = (peer.wrapping_sub(self.first) as i32).checked_div(self.step as i32)? as usize;
            return (rank < self.size() && self.peer(rank) == peer).then_some(rank);
        };
        let by_peer = by_peer.get_or_init(|| {
            let mut ranks: Box<[u32]> = (0..self.size).collect();
            ranks.sort_unstable_by_key(|&rank| peers[rank as usize]);
            ranks
        });
        by_peer.binary_search_by_key(&peer, |&rank| peers[rank as usize]).ok().map(|index| by_peer[index] as usize)
    }

    /// The rank of this process, if it is a member.
    pub fn rank(&self) -> Option<usize> {
        self.rank_of(peer::this()?)
    }

    /// The rank in `whole` of each member.
    pub fn ranks_in(&self, whole: &Self) -> Result<Vec<usize>> {
        let ranks: Vec<_> = self.peers().filter_map(|peer| whole.rank_of(peer)).collect();
        ensure!(ranks.len() == self.size(), Group, "group has a process that the communicator or window lacks");
        Ok(ranks)
    }

    fn check(&self, rank: i64) -> Result<usize> {
        ensure!((0..self.size.into()).contains(&rank), Rank, "there is no rank {rank} in a group of {}", self.size);
        Ok(rank as usize)
    }

    /// The rank in `other` of the process that has `rank` here. `PROC_NULL` stays as it is.
    pub fn translate(&self, rank: i32, other: &Self) -> Result<Option<i32>> {
        if rank == PROC_NULL {
            return Ok(Some(PROC_NULL));
        }
        Ok(other.rank_of(self.peer(self.check(rank.into())?)).map(|rank| rank as i32))
    }

    /// How it relates to another group.
    pub fn compare(&self, other: &Self) -> Similarity {
        if self.peers().eq(other.peers()) {
            Similarity::Identical
        } else if self.size == other.size && self.peers().all(|peer| other.rank_of(peer).is_some()) {
            Similarity::Similar
        } else {
            Similarity::Unequal
        }
    }

    /// Its members, then the other's that it lacks.
    pub fn union(&self, other: &Self) -> Self {
        if self.size == 0 { other.clone() } else { self.derive(self.peers().chain(other.difference(self).peers())) }
    }

    /// Its members that the other has.
    pub fn intersection(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| other.rank_of(peer).is_some()))
    }

    /// Its members that the other lacks.
    pub fn difference(&self, other: &Self) -> Self {
        self.derive(self.peers().filter(|&peer| other.rank_of(peer).is_none()))
    }

    /// The members with these ranks, in this order.
    pub fn include(&self, ranks: impl IntoIterator<Item = i64>) -> Result<Self> {
        let mut seen = vec![false; self.size()];
        let member = |rank| {
            let rank = self.check(rank)?;
            ensure!(!std::mem::replace(&mut seen[rank], true), Rank, "rank {rank} is named twice");
            Ok(self.peer(rank))
        };
        Ok(ranks.into_iter().map(member).collect::<Result<Self>>()?.in_session(self.session.clone()))
    }

    /// The members in these ranges of first rank, last rank and stride.
    pub fn include_ranges(&self, ranges: &[[i32; 3]]) -> Result<Self> {
        for &[first, last, stride] in ranges {
            let leads_there = stride != 0 && (first == last || (first < last) == (stride > 0));
            ensure!(leads_there, Arg, "a stride of {stride} does not lead from rank {first} to rank {last}");
        }
        let ranks = ranges.iter().map(|range| range.map(i64::from));
        self.include(
            ranks.flat_map(|[first, last, stride]| (0..=(last - first) / stride).map(move |n| first + n * stride)),
        )
    }
}
