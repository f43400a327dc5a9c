//! Has the living members of a communicator decide one value, whoever dies meanwhile. It sends nothing by itself.
//!
//! The members that are not known to be dead form a tree. Votes are summed on their way up, the root decides, and the
//! decision goes down. Each death changes the tree, and all who have not decided vote again.
//!
//! ```text
//!        0                          1           Member 0 has died, having told only 2.
//!     ╱  │  ╲        0 dies       ╱   ╲         2 has decided, so it does not vote again, and 1 cannot decide anew.
//!    1   2   3      ────────>    2     3        It tells 1 instead, which tells 3.
//! ```
//!
//! Three rules keep the survivors at one decision:
//! - A vote names whom its member knows to be dead, and counts only for a parent that knows of just the same.
//! - A member that has decided does not vote again, and tells its neighbours in each new tree.
//! - Nothing is taken from a member that is known to be dead.
//!
//! So a new decision takes a vote from every living member, and after that vote none can still come by the old one. It
//! rests on every survivor hearing of every death, and on no living member being taken for dead.

use std::collections::{BTreeMap, VecDeque};

use mpi_engine::ContextId;
use serde::{Deserialize, Serialize};

/// The most children of a member.
pub(super) const FAN_IN: usize = 8;

/// What some members contribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Ballot {
    /// The AND of the flags in each group.
    pub flags: [u32; 2],
    /// Whether each has acknowledged every death that is known.
    pub is_acknowledged: bool,
    /// The members that want a new communicator, with their ids for it.
    pub ids: Vec<(u32, ContextId)>,
}

impl Ballot {
    /// It changes no sum.
    pub const BLANK: Self = Self { flags: [u32::MAX; 2], is_acknowledged: true, ids: Vec::new() };

    fn add(&mut self, other: &Self) {
        self.flags = [0, 1].map(|group| self.flags[group] & other.flags[group]);
        self.is_acknowledged &= other.is_acknowledged;
        self.ids.extend(&other.ids);
    }
}

/// The ballots of all members of a tree, or of a subtree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sum {
    /// The members that the tree leaves out, in their order.
    pub absent: Vec<u32>,
    pub ballot: Ballot,
}

/// What members send each other. Each has the number of its decision, and they may come in any order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Note {
    Vote(u64, Sum),
    Decision(u64, Sum),
}

/// One member's side of a series of decisions.
pub(super) struct Consensus {
    own: u32,
    size: u32,
    absent: Vec<u32>,
    /// How many it has decided. It votes on the next only then, so no survivor lacks any but the last.
    decided: u64,
    last: Option<Sum>,
    /// Its ballots for the next ones, each with the deaths that it had acknowledged.
    ballots: VecDeque<(Ballot, Vec<u32>)>,
    /// Whether it has voted on the next one in the present tree.
    has_voted: bool,
    /// By the number of the decision and the voter, the vote of the latest tree.
    votes: BTreeMap<(u64, u32), Sum>,
    untaken: VecDeque<Sum>,
    /// What is to be sent, and to whom.
    pub outbox: Vec<(u32, Note)>,
}

impl Consensus {
    pub fn new(own: u32, size: u32) -> Self {
        let (absent, decided, last, ballots, has_voted, votes, untaken, outbox) = Default::default();
        Self { own, size, absent, decided, last, ballots, has_voted, votes, untaken, outbox }
    }

    /// The member at a place among those of the tree.
    fn member_at(&self, place: usize) -> u32 {
        self.absent.iter().fold(place as u32, |member, &absent| member + u32::from(absent <= member))
    }

    /// This member's parent and children.
    fn neighbors(&self) -> (Option<u32>, Vec<u32>) {
        let place = self.own as usize - self.absent.partition_point(|&absent| absent < self.own);
        let children = place * FAN_IN + 1..(place * FAN_IN + 1 + FAN_IN).min(self.size as usize - self.absent.len());
        let parent = place.checked_sub(1).map(|before| self.member_at(before / FAN_IN));
        (parent, children.map(|child| self.member_at(child)).collect())
    }

    /// Contributes to the next decision that it has not yet.
    pub fn propose(&mut self, ballot: Ballot, acknowledged: Vec<u32>) {
        self.ballots.push_back((ballot, acknowledged));
        self.vote();
    }

    /// Takes in a note from another member.
    pub fn hear(&mut self, sender: u32, note: Note) {
        match note {
            _ if self.absent.binary_search(&sender).is_ok() => {}
            Note::Vote(number, sum) if number >= self.decided => {
                if self.votes.get(&(number, sender)).is_none_or(|last| last.absent.len() < sum.absent.len()) {
                    self.votes.insert((number, sender), sum);
                }
            }
            Note::Decision(number, sum) if number == self.decided => self.decide(sum, sender),
            Note::Vote(..) | Note::Decision(..) => {}
        }
        self.vote();
    }

    /// Goes on without some other members.
    pub fn leave_out(&mut self, members: &[u32]) {
        let known = self.absent.len();
        self.absent.extend(members);
        self.absent.sort_unstable();
        self.absent.dedup();
        if self.absent.len() > known {
            self.has_voted = false;
            self.tell_last(self.own);
            self.vote();
        }
    }

    /// The oldest decision that has not been taken, once this member knows of all the deaths that it names.
    pub fn take(&mut self) -> Option<Sum> {
        let is_known = self.untaken.front()?.absent.iter().all(|member| self.absent.binary_search(member).is_ok());
        is_known.then(|| self.untaken.pop_front())?
    }

    fn vote(&mut self) {
        while let Some((own, acknowledged)) = self.ballots.front().filter(|_| !self.has_voted) {
            let (parent, children) = self.neighbors();
            let vote_of = |&child| self.votes.get(&(self.decided, child)).filter(|vote| vote.absent == self.absent);
            let Some(votes) = children.iter().map(vote_of).collect::<Option<Vec<_>>>() else { return };
            let is_acknowledged = self.absent.iter().all(|member| acknowledged.contains(member));
            let mut sum = Sum { absent: self.absent.clone(), ballot: Ballot { is_acknowledged, ..own.clone() } };
            votes.into_iter().for_each(|vote| sum.ballot.add(&vote.ballot));
            match parent {
                Some(parent) => {
                    self.outbox.push((parent, Note::Vote(self.decided, sum)));
                    self.has_voted = true;
                }
                None => self.decide(sum, self.own),
            }
        }
    }

    fn decide(&mut self, sum: Sum, source: u32) {
        self.ballots.pop_front();
        (self.decided, self.has_voted) = (self.decided + 1, false);
        self.votes.retain(|&(number, _), _| number >= self.decided);
        self.untaken.push_back(sum.clone());
        self.last = Some(sum);
        self.tell_last(source);
    }

    fn tell_last(&mut self, except: u32) {
        let (Some(last), (parent, children)) = (&self.last, self.neighbors()) else { return };
        let others = parent.into_iter().chain(children).filter(|&member| member != except);
        self.outbox.extend(others.map(|member| (member, Note::Decision(self.decided - 1, last.clone()))));
    }
}
