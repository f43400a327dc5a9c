//! Whom a member tells that its communicator is revoked, so that all hear of it. It sends nothing by itself.
//!
//! Each tells those that are a power of two away, once. A member that cannot pass the news on, since it has died or has
//! forgotten the communicator, is *silent*. Whoever has told it then tells its neighbours too.

use std::collections::BTreeSet;

/// Among so many members, the one that revokes tells all. None then waits for a third that is not in MPI.
pub(super) const FEW: u32 = 64;

pub(super) struct Flood {
    own: u32,
    size: u32,
    /// Those that have been told, or would have been; empty until this member has the news.
    told: BTreeSet<u32>,
    silent: BTreeSet<u32>,
    /// Those that are to be sent the news.
    pub outbox: Vec<u32>,
}

impl Flood {
    pub fn new(own: u32, size: u32) -> Self {
        Self { own, size, told: BTreeSet::new(), silent: BTreeSet::new(), outbox: Vec::new() }
    }

    /// Takes in the news from a member, which may be this one. False if it has had that before.
    pub fn hear(&mut self, sender: u32) -> bool {
        if !self.told.insert(self.own) {
            return false;
        }
        if sender == self.own && self.size <= FEW {
            self.tell((0..self.size).collect());
        } else {
            // One that has died may have told only some.
            self.told.extend((!self.silent.contains(&sender)).then_some(sender));
            self.tell(self.neighbors_of(self.own));
        }
        true
    }

    /// Notes that a member will pass nothing on.
    pub fn pass_over(&mut self, member: u32) {
        if self.silent.insert(member) && self.told.contains(&member) {
            self.tell(self.neighbors_of(member));
        }
    }

    fn neighbors_of(&self, member: u32) -> Vec<u32> {
        let distances = (0..self.size.next_power_of_two().ilog2()).map(|bit| 1 << bit);
        distances.flat_map(|away| [away, self.size - away]).map(|away| (member + away) % self.size).collect()
    }

    fn tell(&mut self, mut members: Vec<u32>) {
        while let Some(member) = members.pop() {
            match self.told.insert(member) {
                true if self.silent.contains(&member) => members.extend(self.neighbors_of(member)),
                true => self.outbox.push(member),
                false => {}
            }
        }
    }
}
